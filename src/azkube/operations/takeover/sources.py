"""Where upstream's objects are: in clusterctl's directory, or in place on their API server."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from azkube.api import labels
from azkube.api.errors import UserError
from azkube.api.kinds import CORE, find_kind
from azkube.api.paths import dig
from azkube.core.merge import APPLIED_FIELDS
from azkube.operations.move.luggage import Luggage, is_member
from azkube.operations.references import Bodies
from azkube.store import directory
from azkube.store.protocol import Json, Key

_POLICY = "serviceoperator.azure.com/reconcile-policy"


def clusterctl_directory(files: Sequence[str]) -> Path | None:
    """The folder among a command's files that `clusterctl move --to-directory` wrote, if any."""
    for folder in (Path(name) for name in files if name not in ("", "-")):
        if _is_export(folder):
            if len(files) > 1:
                raise UserError(
                    f"{folder} was written by clusterctl, and cannot be mixed with other files",
                    fix="give it alone; put what it lacks, such as an identity's Secret, into it",
                )
            return folder
    return None


def read(folder: Path) -> dict[Key, Json]:
    """A file that a person has added may name no namespace."""
    bodies = directory.read(folder).objects.values()
    placed = [each | {"metadata": {"namespace": "default"} | each["metadata"]} for each in bodies]
    return {Key.of(each): each for each in placed}


def _is_export(folder: Path) -> bool:
    try:
        return not (folder / directory.INDEX).exists() and any(
            b"uid" in path.read_bytes() for path in folder.glob("Cluster_*_*.yaml")
        )
    except OSError:
        return False  # The reader of manifests says what is wrong with it.


def is_upstreams(cluster: Json, members: Iterable[Json]) -> bool:
    """It has machines, and azkube has neither stored it nor worked on it."""
    ours = {labels.CLUSTER_ID, labels.TAKEN_OVER, APPLIED_FIELDS}
    if ours & (cluster["metadata"].get("annotations") or {}).keys():
        return False
    return any(
        dig(body, "spec", "providerID") or dig(body, "spec", "providerIDList") for body in members
    )


def clusters_in_place(bodies: Bodies) -> list[Key]:
    return sorted(
        key
        for key, body in bodies.items()
        if key.kind == "Cluster"
        and is_upstreams(body, (each for each in bodies.values() if is_member(each, key)))
    )


def require_taken_over(clusters: Iterable[Key], bodies: Bodies) -> None:
    for key in clusters:
        members = (each for each in bodies.values() if is_member(each, key))
        if key in bodies and is_upstreams(bodies[key], members):
            raise UserError(
                f"CAPZ built cluster {key.name}, and azkube has not taken it over",
                state="nothing was changed",
                fix=f"run `azkube plan --cluster {key.name}` with no -f, and then the same with "
                "`apply --adopt`",
            )


def parts_of(clusters: Collection[Key], bodies: Bodies) -> dict[Key, Json]:
    parts = Luggage(bodies).parts
    return {key: bodies[key] for cluster in clusters for key in parts[cluster]}


def is_known(body: Json) -> bool:
    kind = find_kind(body["kind"])
    return kind is not None and kind.group == body["apiVersion"].rpartition("/")[0]


def notes_on_others(raw: Bodies) -> Iterator[str]:
    """On the objects that azkube has no controller for."""
    others = {key: body for key, body in sorted(raw.items()) if not is_known(body)}
    theirs = [key for key, body in others.items() if ".azure.com/" in body["apiVersion"]]
    if theirs:
        yield f"azkube needs no objects of Azure Service Operator, and leaves out {len(theirs)}"
    policies = {key: dig(others[key], "metadata", "annotations", _POLICY) for key in theirs}
    if armed := [str(key) for key, policy in policies.items() if policy != "skip"]:
        yield (
            "on the old management cluster, deleting one of these deletes it in Azure until "
            f"it has {_POLICY}=skip: {', '.join(armed)}"
        )
    rest = (key for key, body in others.items() if not is_refused(body) and key not in theirs)
    if names := ", ".join(map(str, rest)):
        yield f"left out, since azkube does not run their kinds: {names}"


def is_refused(body: Json) -> bool:
    """Another provider's object, without which the cluster would not be the same."""
    return not is_known(body) and body["apiVersion"].partition("/")[0].endswith(CORE)
