"""What in a cluster works only while a manager runs."""

from collections.abc import Iterable, Iterator

from azkube.api.paths import dig
from azkube.api.pools import MANAGED_KINDS
from azkube.operations.groups import is_autoscaled
from azkube.operations.state import is_deleting
from azkube.store.protocol import Json, Key


def needs_of(members: Iterable[Json]) -> Iterator[str]:
    """Why these objects need a manager."""
    for body in (body for body in members if not is_deleting(body)):
        kind = dig(body, "spec", "template", "spec", "infrastructureRef", "kind")
        # AKS joins the nodes of its pools itself.
        if is_autoscaled(body) and kind not in MANAGED_KINDS:
            yield f"{Key.of(body)} is autoscaled: once its token expires, no new node can join"
        elif body["kind"] == "MachineHealthCheck":
            yield f"{Key.of(body)} repairs no machine between commands"
