"""What differs for a Windows machine: its name in Azure, and what chooses its image."""

import re
from collections.abc import Iterator, Mapping

RELEASE = "windowsServerVersion"
RUNTIME = "runtime"
DEFAULT_RELEASE = "windows-2022"


def vm_name(name: str) -> str:
    """A computer's name has at most 15 characters. The last five are a Machine's random ones."""
    return name if len(name) <= 15 else f"{name[:9].removesuffix('-')}-{name[-5:]}"


def scale_set_name(name: str) -> str:
    """Azure adds six characters to it for each computer."""
    return name if len(name) <= 9 else f"win-{name[-5:]}"


def annotation_problems(annotations: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each with its key, cause and fix."""
    if (runtime := annotations.get(RUNTIME)) not in (None, "", "containerd"):
        yield RUNTIME, f"no Windows image is published for {runtime!r}", "write containerd"
    if (release := annotations.get(RELEASE)) and not re.fullmatch("windows-[0-9]{4}", release):
        yield RELEASE, f"{release!r} is no release of Windows Server", f"write {DEFAULT_RELEASE}"
