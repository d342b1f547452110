"""How a call to a workload cluster fails."""

from azkube.kube.errors import (
    NO_PROXY,
    NO_SUCH_NAME,
    PROXY_SAID,
    UNREACHABLE,
    Conflict,
    NotFound,
    OverBudget,
    Refused,
    Unreachable,
)

__all__ = [
    "NO_PROXY",
    "NO_SUCH_NAME",
    "PROXY_SAID",
    "UNREACHABLE",
    "Conflict",
    "NotFound",
    "OverBudget",
    "Refused",
    "Unreachable",
]
