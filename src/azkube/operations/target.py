"""The cloud and the state that an operation works on. Only `cli` knows which they are."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from azkube.operations.account import Account
from azkube.runtime.clock import Timing
from azkube.store.home import Home

if TYPE_CHECKING:
    from azkube.provider.access import AzureAccess
    from azkube.workload.helm import Installer


class Target(Protocol):
    name: str
    """For people, and for a saved plan, which holds for one target only."""
    home: Home
    state: Path
    """The file that is the home unless another is chosen. The key of saved plans is beside it."""
    env_file: Path | None
    variables: Mapping[str, str]
    """What fills a manifest's `${VAR}`."""

    def account(self, subscription: str | None) -> Account:
        """The defaults for a new cluster."""

    def access(self) -> "AzureAccess": ...

    def timing(self) -> Timing: ...

    def token_life(self) -> timedelta:
        """How long a token lets machines join."""

    def has_restarted(self) -> bool:
        """Whether what the other methods gave has gone out of date since. Told once."""

    def workload_proxy(self) -> str | None: ...

    def helm(self) -> Path | None:
        """The program, if it is there already."""

    def reaches(self, url: str) -> bool:
        """Whether a chart repository or a registry at this address may be asked."""

    async def installer(self, *, is_needed: bool) -> "Installer":
        """What installs add-ons. If it is needed, it is first made ready, which may ask."""
