"""What a name means inside a network: by a machine's /etc/hosts, or by linked private zones."""

import re

from azkube.sandbox.guest.attachment import Unreachable, children, linked_id, parent_id
from azkube.sandbox.guest.cloud import Cloud
from azkube.sandbox.nested import dig

_ZONES = "Microsoft.Network/privateDnsZones"
_MOST_ALIASES = 8


def hosts_entry(commands: str, host: str) -> str | None:
    """The address, other than its own, that a machine's commands give a name in /etc/hosts."""
    entry = rf"(?<![\d.])(?!127\.)(\d+(?:\.\d+){{3}})\s+{re.escape(host)}(?![\w.-])"
    # PowerShell names the file before the entry.
    lines = [line for line in commands.splitlines() if re.search(r"[/\\]etc[/\\]+hosts", line)]
    found = re.search(entry, "\n".join(lines), re.IGNORECASE)
    return found[1] if found else None


def private_address(cloud: Cloud, network_id: str, host: str) -> str | None:
    """None if no private zone has to do with the name. Raises if one has, and does not answer."""
    for _ in range(_MOST_ALIASES):
        zones = [zone for zone in cloud.list(_ZONES) if f".{host}".endswith(_suffix(zone["id"]))]
        if not zones:
            return None
        linked = {
            parent_id(link["id"]).lower()
            for link in cloud.list(f"{_ZONES}/virtualNetworkLinks")
            if linked_id(link, "virtualNetwork") == network_id
            and link["properties"]["virtualNetworkLinkState"] == "Completed"
        }
        seen = [zone["id"] for zone in zones if zone["id"].lower() in linked]
        if not seen:
            raise Unreachable(
                f"lookup {host}: no such host: the private zone {zones[0]['name']} has no link "
                f"to the network {network_id.rpartition('/')[2]}"
            )
        zone = max(seen, key=lambda id: len(_suffix(id)))
        name = f".{host}".removesuffix(_suffix(zone))[1:] or "@"
        for record in children(cloud.get(f"{zone}/A/{name}"), "aRecords"):
            return str(record["ipv4Address"])
        alias = dig(cloud.get(f"{zone}/CNAME/{name}"), "properties", "cnameRecord", "cname")
        if not alias:
            break
        host = alias.lower().rstrip(".")
    raise Unreachable(f"lookup {host}: no such host: its private zone has no such record")


def are_connected(cloud: Cloud, one: str, other: str) -> bool:
    """The same network, or two that are peered in both directions. Peering is not transitive."""
    return one == other or all(
        any(
            linked_id(peering, "remoteVirtualNetwork") == remote
            and peering["properties"].get("allowVirtualNetworkAccess") is not False
            for peering in children(cloud.get(source), "virtualNetworkPeerings")
        )
        for source, remote in ((one, other), (other, one))
    )


def _suffix(zone_id: str) -> str:
    return "." + zone_id.rpartition("/")[2].lower()
