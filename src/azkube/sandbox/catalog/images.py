"""The images that machines boot from: community galleries and the marketplace.

An image is named `gallery/definition` or `publisher:offer:sku`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

CAPZ_GALLERY = "ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019"
FLATCAR_GALLERY = "flatcar4capi-742ef0cb-dcaa-4ecb-9cb0-bfd2e43dccc0"

_LAST_PATCH = {32: 13, 33: 13, 34: 12, 35: 9}
KUBERNETES_VERSIONS = tuple(
    f"1.{minor}.{patch}" for minor, last in _LAST_PATCH.items() for patch in range(last + 1)
)
_FLATCAR_VERSIONS = ("4152.2.3", "4230.2.0", "4230.2.1")

# Before it had a gallery, CAPZ published to the marketplace: 130.3.20240717 is Kubernetes 1.30.3.
_CNCF_BOTH = """
    128.2.20230918 128.3.20231023 128.5.20240102 128.6.20240201 128.7.20240223 128.8.20240327
    128.9.20240418 128.11.20240612 128.12.20240717 129.2.20240223 129.3.20240327 129.4.20240418
    129.6.20240612 129.7.20240717 130.2.20240612 130.3.20240717
"""
_CNCF_LINUX = """
    127.14.20240517 127.15.20240612 127.16.20240717 128.1.20230829 128.4.20231130 128.10.20240517
    129.1.20240206 129.5.20240517 130.0.20240506 130.1.20240517
"""
_CNCF_WINDOWS = """
    127.14.20240515 128.1.20230830 128.4.20231122 128.10.20240515 129.1.20240201 129.5.20240515
    130.0.20240418 130.1.20240515
"""


@dataclass(frozen=True)
class Image:
    name: str
    versions: tuple[str, ...]
    os_type: str = "Linux"
    generation: str = "V1"
    architecture: str = "x64"
    needs_plan: bool = False  # A third party's image: the VM must name its purchase plan.
    disk_gb: int | None = None

    @property
    def size_gb(self) -> int:
        return self.disk_gb or (127 if self.os_type == "Windows" else 30)

    def exact_version(self, version: str) -> str | None:
        if version.lower() == "latest":
            return max(self.versions, key=version_order, default=None)
        return version if version in self.versions else None


def version_order(version: str) -> list[int]:
    return [int(part) if part.isdecimal() else 0 for part in version.split(".")]


def _gallery_images() -> Iterator[Image]:
    for name in ("capi-ubun2-2404", "capi-azurelinux-3"):
        yield Image(f"{CAPZ_GALLERY}/{name}", KUBERNETES_VERSIONS)
    for name in ("capi-win-2019-containerd", "capi-win-2022-containerd"):
        yield Image(f"{CAPZ_GALLERY}/{name}", KUBERNETES_VERSIONS, "Windows")
    for version in KUBERNETES_VERSIONS:
        name = f"{FLATCAR_GALLERY}/flatcar-stable-amd64-capi-v{version}"
        yield Image(name, _FLATCAR_VERSIONS, generation="V2")


def _marketplace_images() -> Iterator[Image]:
    linux, windows = (tuple((_CNCF_BOTH + own).split()) for own in (_CNCF_LINUX, _CNCF_WINDOWS))
    yield Image("cncf-upstream:capi:ubuntu-2204-gen1", linux)
    yield Image("cncf-upstream:capi-windows:windows-2019-containerd-gen1", windows, "Windows")
    flatcar = "kinvolk:flatcar-container-linux"
    yield Image(f"{flatcar}-corevm-amd64:stable-gen2", _FLATCAR_VERSIONS, generation="V2")
    yield Image(f"{flatcar}-corevm-amd64:stable", _FLATCAR_VERSIONS)
    yield Image(f"{flatcar}-free:stable", _FLATCAR_VERSIONS, needs_plan=True)
    yield Image("Canonical:UbuntuServer:18.04-LTS", ("18.04.202306070", "18.04.202401161"))
    jammy, built = "Canonical:0001-com-ubuntu-server-jammy:22_04-lts", ("22.04.202604250",)
    yield Image(jammy, built)
    yield Image(f"{jammy}-gen2", built, generation="V2")
    yield Image(f"{jammy}-arm64", built, generation="V2", architecture="Arm64")
    noble, built = "Canonical:ubuntu-24_04-lts", ("24.04.202404230",)
    yield Image(f"{noble}:server", built, generation="V2")
    yield Image(f"{noble}:cvm", built, generation="V2")
    yield Image(f"{noble}:server-arm64", built, generation="V2", architecture="Arm64")
    yield Image("Debian:debian-10:10", ("0.20230222.1299", "0.20230802.1460"))
    yield Image("OpenLogic:CentOS:7.5", ("7.5.201808150",))
    server = "MicrosoftWindowsServer:WindowsServer"
    yield Image(f"{server}:2012-R2-Datacenter", ("9600.21620.231004",), "Windows")
    yield Image(f"{server}:2019-Datacenter", ("17763.8276.260109",), "Windows")


@cache
def all_images() -> dict[str, Image]:
    """Every image by its lower-case name."""
    return {image.name.lower(): image for image in (*_gallery_images(), *_marketplace_images())}
