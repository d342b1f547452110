"""The names and default images of Windows machines, which are CAPZ's."""

import pytest

from azkube.api.azure.windows import scale_set_name, vm_name
from azkube.provider.desired.images import default_image


@pytest.mark.parametrize(
    ("shorten", "name", "short"),
    [
        (vm_name, "exactly-fifteen", "exactly-fifteen"),
        (vm_name, "prod-md-win-abcde-x7k2p", "prod-md-w-x7k2p"),
        (vm_name, "eightchr-win-abcde-x7k2p", "eightchr-x7k2p"),
        (scale_set_name, "ninechars", "ninechars"),
        (scale_set_name, "prod-mp-win", "win-p-win"),
    ],
)
def test_a_long_name_is_shortened(shorten, name, short):
    assert shorten(name) == short


@pytest.mark.parametrize(
    ("version", "release", "ending"),
    [
        ("v1.34.1", "", "/capi-win-2022-containerd/Versions/1.34.1"),
        ("v1.34.1", "windows-2025", "/capi-win-2025-containerd/Versions/1.34.1"),
        ("v1.30.3", "", "capi-windows windows-2019-containerd-gen1 130.3.20240717"),
        ("v1.30.0", "windows-2019", "capi-windows windows-2019-containerd-gen1 130.0.20240418"),
        ("v1.30.0", "windows-2022", "/capi-win-2022-containerd/Versions/1.30.0"),
        ("v1.27.16", "", "/capi-win-2022-containerd/Versions/1.27.16"),
    ],
)
def test_the_default_image_follows_the_version_and_the_release(version, release, ending):
    assert " ".join(default_image(version, release).values()).endswith(ending)
