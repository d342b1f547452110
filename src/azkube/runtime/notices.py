"""What a controller tells the person: a sentence, or something that a command acts on."""

from typing import NamedTuple


class LeftBehind(NamedTuple):
    """A resource that a deletion did not take."""

    id: str
    why: str

    def __str__(self) -> str:
        return f"kept {self.id}: {self.why}"


Notice = str | LeftBehind
