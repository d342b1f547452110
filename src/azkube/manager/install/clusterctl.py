"""A local provider repository, as `clusterctl init` takes it."""

import re
from dataclasses import replace
from pathlib import Path

from azkube import __version__
from azkube.api.errors import UserError
from azkube.manager.install.bundle import bundle, labelled
from azkube.manager.install.names import PROVIDER, PROVIDER_LABEL
from azkube.manager.install.settings import Settings
from azkube.manifest.dump import dump

_WITH_REGISTRY = re.compile(r"(localhost|[^/]*[.:][^/]*)/.+")


def write_repository(folder: Path, settings: Settings) -> list[Path]:
    """The components first, then the metadata. Beneath clusterctl, azkube is only a provider."""
    if settings.image and not _WITH_REGISTRY.fullmatch(settings.image):
        raise UserError(
            f"clusterctl would refuse the image {settings.image}",
            cause="it takes only names that begin with a registry",
            fix=f"write it as in registry.example.com/{settings.image}",
        )
    components = labelled(bundle(replace(settings, provider_only=True)), {PROVIDER_LABEL: PROVIDER})
    major, minor = map(int, __version__.split(".")[:2])
    metadata = {
        "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3",
        "kind": "Metadata",
        # An upgrade looks up the installed release here too.
        "releaseSeries": [
            {"major": major, "minor": each, "contract": "v1beta2"} for each in range(minor, -1, -1)
        ],
    }
    release = folder.absolute() / PROVIDER / f"v{__version__}"
    release.mkdir(parents=True, exist_ok=True)
    files = {
        release / "infrastructure-components.yaml": dump(components),
        release / "metadata.yaml": dump([metadata]),
    }
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")
    return list(files)
