"""Which version of each default add-on a Kubernetes minor gets, and where the charts are.

The cloud provider's chart serves every minor. Each image tag is the one that this chart itself
picks for that minor, and the chart chooses the image repository, which moved at 1.32. Each Calico
is the last patch of a line that Calico tests on that minor. Calico 3.32 moved its CRDs to a second
chart, so 3.31 is the newest line that installs as one release. Each Calico and Cilium is also
tested on the next minor, so it can stay while the machines are replaced.

`upgrade` knows azkube's choices from a person's by finding them in this table.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from azkube.api.errors import UserError

CLOUD_PROVIDER_REPOSITORY = (
    "https://raw.githubusercontent.com/kubernetes-sigs/cloud-provider-azure/master/helm/repo"
)
CALICO_REPOSITORY = "https://docs.tigera.io/calico/charts"
CILIUM_REPOSITORY = "https://helm.cilium.io"
DISK_CSI_REPOSITORY = (
    "https://raw.githubusercontent.com/kubernetes-sigs/azuredisk-csi-driver/master/charts"
)
_REPOSITORY_VARIABLE = "AZKUBE_CHART_REPOSITORY"


@dataclass(frozen=True)
class AddonVersions:
    cloud_provider_chart: str
    cloud_provider_image: str
    calico: str
    """Of the chart, which pins its own images, as the next two do."""
    cilium: str
    disk_csi: str


VERSIONS = {
    (1, 30): AddonVersions("1.36.0", "v1.30.15", "v3.29.7", "1.18.12", "v1.30.10"),
    (1, 31): AddonVersions("1.36.0", "v1.31.12", "v3.30.7", "1.18.12", "1.31.12"),
    (1, 32): AddonVersions("1.36.0", "v1.32.17", "v3.31.7", "1.18.12", "1.32.12"),
    (1, 33): AddonVersions("1.36.0", "v1.33.12", "v3.31.7", "1.19.6", "1.33.11"),
    (1, 34): AddonVersions("1.36.0", "v1.34.9", "v3.31.7", "1.19.6", "1.34.5"),
    (1, 35): AddonVersions("1.36.0", "v1.35.4", "v3.31.7", "1.19.6", "1.34.5"),
}


def addon_versions(minor: tuple[int, int]) -> AddonVersions:
    """A minor newer than the table gets its last row."""
    if minor < min(VERSIONS):
        raise UserError(
            "azkube has no add-ons for Kubernetes {}.{}".format(*minor),
            cause="its table of versions starts at {}.{}".format(*min(VERSIONS)),
            fix="choose a newer version, bring your own add-ons, or pass --no-addons",
            reason="NoAddons",
        )
    return VERSIONS[min(minor, max(VERSIONS))]


def chart_repository(variables: Mapping[str, str]) -> str | None:
    """The one address that holds all default charts, where the person has named one."""
    address = variables.get(_REPOSITORY_VARIABLE, "").strip().rstrip("/")
    if address and not re.fullmatch(r"(https?|oci)://[^\s/@?#]+(/[^\s?#]*)?", address):
        # Not quoted: what is wrong with it may be a password.
        raise UserError(
            f"{_REPOSITORY_VARIABLE} is not the address of a chart repository",
            fix="give an https://, http:// or oci:// address with no user, password or query",
        )
    return address or None
