"""What azkube refuses in a class, and in the objects that a topology implies, as findings."""

from collections.abc import Iterable, Iterator

from azkube.api.kinds import from_json
from azkube.api.paths import dig, format_path, parse_path
from azkube.api.refusal import Refusal
from azkube.check.findings import Finding
from azkube.check.reporting import STORED
from azkube.check.rule import Page
from azkube.check.rules.refusals import REFUSED_EDIT, UNSUPPORTED_FIELD
from azkube.core import unsupported as core
from azkube.core.topology.refusals import class_refusals, is_implied
from azkube.core.topology.sources import Source
from azkube.manifest.load import Manifest
from azkube.manifest.problems import Position
from azkube.operations.references import Bodies
from azkube.operations.state import is_deleting
from azkube.operations.topologies import expansions
from azkube.provider import unsupported as provider
from azkube.runtime.objects import key_of
from azkube.store.protocol import Key

# What Kubernetes supports. Planning a mistyped count far above it would run for hours.
MOST_NODES = 5000


def topology_refusals(
    manifest: Manifest, clusters: Iterable[Key], stored: Bodies, wanted: Bodies
) -> Iterator[Finding]:
    documents = {key_of(each.object): each for each in manifest.documents}

    def finding(page: Page, at: Source, cause: str, fix: str) -> Finding:
        position = Position(STORED, 0, field=format_path(at.path))
        if at.key in documents:
            position = documents[at.key].locate(at.path)
        return Finding(page.name, "error", position, at.key.kind, at.key.name, cause, fix)

    for key, document in documents.items():
        if key.kind == "ClusterClass":
            for error in class_refusals(document.object):  # type: ignore[arg-type]
                yield finding(UNSUPPORTED_FIELD, error.source, error.cause, error.fix)
        elif is_implied(stored.get(key) or document.object.to_json(), is_stored=key in stored):
            cause = "a topology makes this object, and would undo any edit of it"
            fix = "apply only its Cluster, the class and the class's templates"
            yield finding(UNSUPPORTED_FIELD, Source(key, ("metadata", "name")), cause, fix)
    for _, expansion in expansions(clusters, wanted):
        for key, each in expansion.implied.items():
            for page, refusal in _of_implied(key, stored, wanted):
                at, cause = each.trace(parse_path(refusal.path)), refusal.cause
                yield finding(page, at, f"in {key} {refusal.path}, {cause}", refusal.fix)


def _of_implied(key: Key, stored: Bodies, wanted: Bodies) -> Iterator[tuple[Page, Refusal]]:
    old, new = stored.get(key), wanted[key]
    if old and is_deleting(old) and key.kind in ("MachineDeployment", "MachinePool"):
        fix = "finish by applying the topology without it, then put it back"
        yield REFUSED_EDIT, Refusal("metadata.name", "deletion has begun", fix)
    if old == new:
        return
    if (replicas := dig(new, "spec", "replicas") or 0) > MOST_NODES:
        cause = f"it asks for {replicas} machines, and Kubernetes supports {MOST_NODES} nodes"
        yield UNSUPPORTED_FIELD, Refusal("spec.replicas", cause, "lower the count")
    obj = from_json(new)
    for half in (core, provider):
        yield from ((UNSUPPORTED_FIELD, each) for each in half.refused_fields(obj))
        if old:
            yield from ((REFUSED_EDIT, each) for each in half.refused_edits(from_json(old), obj))
