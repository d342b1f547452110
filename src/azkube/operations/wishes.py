"""The options that decide what a plan holds, and which a saved plan therefore keeps."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Wishes:
    adopt: bool = False
    addons: bool = True
    prune: bool = False
    ignored: Sequence[str] = ()
    skip_checks: bool = False
    cni: str | None = None
