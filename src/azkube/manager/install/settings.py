"""What an installation is to be like."""

from dataclasses import dataclass

from azkube import __version__
from azkube.api.base import Json
from azkube.api.kinds import Kind
from azkube.manager.install.crds import CUSTOM_KINDS, PROVIDER_KINDS
from azkube.manager.install.names import SYSTEM_NAMESPACE
from azkube.store.kubernetes.mark import FORMAT

DEFAULT_IMAGE = f"localhost/azkube:{__version__}"
"""No image is published, so the default must be one that no registry can supply."""


@dataclass(frozen=True)
class Settings:
    sandbox: bool = False
    provider_only: bool = False
    namespace: str = SYSTEM_NAMESPACE
    image: str | None = None
    deployed: bool = True
    """Whether the manager runs in the cluster itself."""
    webhook_url: str | None = None
    """Where the API server finds a manager that runs elsewhere."""

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return PROVIDER_KINDS if self.provider_only else CUSTOM_KINDS

    @property
    def cloud(self) -> str:
        return "sandbox" if self.sandbox else "azure"

    @property
    def mark(self) -> Json:
        return {
            "cloud": self.cloud,
            "format": str(FORMAT),
            "mode": "provider-only" if self.provider_only else "full",
        }
