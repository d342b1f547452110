"""Lets whoever runs this package count its requests, and forbid them at the last moment."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Oversight:
    sending: Callable[[], None]
    """Called before each request, after all waiting. What it raises stops the request."""
    answered: Callable[[str, int | None, float], None] = lambda *_: None
    """Given the method, the status if an answer came, and the seconds it took."""
    paced: Callable[[float], None] = lambda _: None
    """Given the seconds that a request has waited to stay within Azure's limits."""


oversight: ContextVar[Oversight | None] = ContextVar("oversight", default=None)
"""Holds for the tasks that are started after it is set."""
