"""The DNS names by which the API server is reached."""

import re
from collections.abc import Iterator

from azkube.check import names, ranges
from azkube.check.rule import At, Fault, rule
from azkube.check.rules.network.sites import Site, sites
from azkube.check.world import World

_HASH = "-xxxxxxxx"
_MOST_LABELS = 34
_RESERVED_ZONES = (
    "azclient.ms azure.com azure.us azure.cn chinacloudapi.cn chinacloudapp.cn cloudapp.net "
    "core.chinacloudapi.cn core.usgovcloudapi.net core.windows.net microsoft.com microsoft.us "
    "msidentity.com trafficmanager.cn trafficmanager.net usgovcloudapi.net usgovcloudapp.net "
    "usgovtrafficmanager.net windows.net"
)


def _is_dns_name(text: str) -> bool:
    labels = text.removesuffix(".").split(".")
    return len(text) <= 253 and all(re.fullmatch(r"\w[\w-]{0,62}", x, re.ASCII) for x in labels)


@rule("invalid-dns-label", on=sites)
def invalid_dns_label(site: Site, world: World) -> Iterator[Fault]:
    """A public IP's DNS label is one that Azure refuses.

    It is the first part of `dnsName`. For the API server it is by default the Cluster's name and a
    hash, so that name must start with a letter, hold no period and have at most 54 characters.
    A trademark in the label, or another region in the rest of the name, is a warning.
    """
    for address, at in site.public_ips:
        if address.dns_name:
            label, _, rest = address.dns_name.lower().partition(".")
            yield from _label_faults(at / "dnsName", label, derived=False)
            region, _, zone = rest.partition(".")
            if zone.startswith("cloudapp.") and region != site.spec.location:
                cause = f"the name is in {region!r}, and the address in {site.spec.location!r}"
                yield Fault(at / "dnsName", cause, "write the cluster's location", "warning")
    frontends = site.api_balancer.frontend_ips if site.api_balancer else []
    if site.cluster and any(each.public_ip and not each.public_ip.dns_name for each in frontends):
        name = site.cluster.name
        # A name that the AzureCluster shares and may not have is reported there.
        if name != site.obj.name or (len(name) <= 44 and "." not in name):
            yield from _label_faults(At(site.cluster) / "metadata.name", name + _HASH, derived=True)


def _label_faults(at: At, label: str, *, derived: bool) -> Iterator[Fault]:
    if names.DNS_LABEL.problem(label):
        yield from names.DNS_LABEL.faults(at, label, derived=derived)
    elif word := re.search("microsoft|windows|^login|^xbox", label):
        cause = f"the DNS label {label!r} holds {word[0]!r}, a word that Azure reserves"
        yield Fault(at, cause, "leave the word out of the public IP's dnsName", "warning")


@rule("invalid-private-dns-zone", on=sites)
def invalid_private_dns_zone(site: Site, world: World) -> Iterator[Fault]:
    """A private DNS zone has a name that Azure refuses, or a resource group and no name.

    A zone's name has 2 to 34 labels, and is not one of Azure's own.
    """
    zone, at = site.network.private_dns_zone_name, site.network_at / "privateDNSZoneName"
    fix = "write a name such as cluster.example.internal"
    if not zone:
        if site.network.private_dns_zone_resource_group:
            at = site.network_at / "privateDNSZoneResourceGroup"
            yield Fault(at, "it is set without privateDNSZoneName", "set both, or neither")
    elif not _is_dns_name(zone) or ranges.parse_address(zone):
        yield Fault(at, f"{zone!r} is not a DNS name", fix)
    elif not 2 <= len(zone.removesuffix(".").split(".")) <= _MOST_LABELS:
        yield Fault(at, f"{zone!r} does not have the 2 to 34 labels that Azure asks for", fix)
    elif zone.lower() in _RESERVED_ZONES.split():
        yield Fault(at, f"Azure reserves the zone {zone!r}", fix, "warning")


@rule("invalid-endpoint-host", on=sites)
def invalid_endpoint_host(site: Site, world: World) -> Iterator[Fault]:
    """An AzureCluster's endpoint is neither a DNS name nor an IP address.

    It goes into certificates and kubeconfigs as it is, so it has no scheme, port or path.
    """
    host = site.spec.control_plane_endpoint.host
    if host and not _is_dns_name(host) and ranges.parse_address(host) is None:
        at = site.at / "controlPlaneEndpoint.host"
        yield Fault(at, f"{host!r} is not a host's name or address", "write only the host")


@rule("private-api-endpoint", on=sites, severity="note")
def private_api_endpoint(site: Site, world: World) -> Iterator[Fault]:
    """A cluster's API can be reached only from inside its network, and azkube needs to reach it.

    `plan` and `apply` make this a warning, unless they are given `--workload-proxy`.
    """
    if site.is_private and not site.is_template:
        yield Fault(
            site.network_at / "apiServerLB.type",
            "the API is reachable only from the cluster's network and those peered with it",
            "run azkube on a host there, or give --workload-proxy URL, an HTTP proxy on one",
        )
