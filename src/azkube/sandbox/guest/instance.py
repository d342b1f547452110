"""A machine as its guest sees it. Only `from_vm` knows that it is a virtual machine."""

import re
from dataclasses import dataclass, field

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube.values import timestamp
from azkube.sandbox.nested import dig

# Gallery images are versioned 1.33.4, and marketplace images 133.4.20250101.
_IMAGE_VERSION = re.compile(r"1\.?([2-9]\d)\.(\d+)(\.\d{8})?")


class BootError(Exception):
    """Why a boot ends without a Node. The text goes to the boot log, so it holds no secret."""


@dataclass
class Instance:
    id: str
    hostname: str
    location: str
    zone: str
    size: str
    os: str
    image_version: str
    nic_ids: list[str]
    # Kept only until the boot has ended.
    custom_data: str | None
    running: bool = True
    booted: bool = False
    succeeded: bool = False
    log: list[str] = field(default_factory=list)
    azure_json: str = ""
    cluster_id: str = ""
    # The Node as the kubelet registers it, and what a control-plane machine runs beside it.
    node: Json = field(default_factory=dict)
    control_plane_version: str = ""
    static_pod_images: dict[str, str] = field(default_factory=dict)
    static_pod_flags: dict[str, list[str]] = field(default_factory=dict)
    # In seconds since the epoch.
    certificates_end: float | None = None
    # What reads customData in its image. Empty for an image of someone's own, which may have any.
    agent: str = ""

    @property
    def node_name(self) -> str:
        return str(self.node["metadata"]["name"])

    @property
    def provider_id(self) -> str:
        steps = self.id.split("/")
        steps[4] = steps[4].lower()
        return "azure://" + "/".join(steps)

    def say(self, line: str) -> None:
        printable = "".join(each if each.isprintable() else " " for each in line)
        self.log.append(f"{timestamp()} {printable}")


def group_of(resource_id: str) -> str:
    return "/".join(resource_id.lower().split("/")[:5])


def from_vm(vm: Json, custom_data: str | None) -> Instance:
    properties = vm["properties"]
    nics = dig(properties, "networkProfile", "networkInterfaces") or []
    primary_first = sorted(nics, key=lambda nic: not dig(nic, "properties", "primary"))
    return Instance(
        id=vm["id"],
        hostname=dig(properties, "osProfile", "computerName") or vm["name"],
        location=vm["location"],
        zone=(vm.get("zones") or [""])[0],
        size=dig(properties, "hardwareProfile", "vmSize") or "",
        os=(dig(properties, "storageProfile", "osDisk", "osType") or "linux").lower(),
        image_version=_kubernetes_version(
            dig(properties, "storageProfile", "imageReference") or {}
        ),
        nic_ids=[nic["id"] for nic in primary_first],
        custom_data=custom_data,
        agent=_agent(properties.get("storageProfile") or {}),
    )


def _agent(storage: Json) -> str:
    image = storage.get("imageReference") or {}
    name = image.get("communityGalleryImageId") or image.get("offer") or ""
    if (dig(storage, "osDisk", "osType") or "").lower() == "windows":
        return "cloudbase-init"
    return "ignition" if "flatcar" in name.lower() else "cloud-init" if name else ""


def _kubernetes_version(image: Json) -> str:
    """Empty for an image whose version does not tell."""
    for key in ("exactVersion", "version", "communityGalleryImageId", "sharedGalleryImageId", "id"):
        if found := _IMAGE_VERSION.fullmatch((image.get(key) or "").rpartition("/")[2]):
            return f"v1.{found[1]}.{found[2]}"
    return ""
