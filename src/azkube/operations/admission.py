"""What azkube itself refuses in a manifest, as findings. No option lets any of it through."""

import re
from collections.abc import Iterator, Mapping, Sequence

from azkube.api.errors import UserError, UserErrors
from azkube.api.kinds import CORE, find_kind, from_json
from azkube.api.paths import dig, format_path, parse_path
from azkube.check.findings import Finding
from azkube.check.rule import Page
from azkube.check.rules.refusals import (
    REDACTED_VALUE,
    REFUSED_EDIT,
    UNSUPPORTED_FIELD,
    UNSUPPORTED_KIND,
)
from azkube.core import unsupported as core
from azkube.manifest.documents import Document, Manifest
from azkube.manifest.load import load, read_sources
from azkube.manifest.problems import Position
from azkube.operations.redaction import holds_redacted
from azkube.operations.references import Bodies, references
from azkube.operations.topologies import expansions
from azkube.operations.topology_admission import MOST_NODES
from azkube.provider import unsupported as provider
from azkube.runtime.objects import key_of

_CLASS = "ClusterClass"


def read_manifest(files: Sequence[str], variables: Mapping[str, str]) -> Manifest:
    manifest = load(read_sources(files), variables)
    require_objects(manifest, files)
    return manifest


def require_objects(manifest: Manifest, files: Sequence[str]) -> None:
    if not (manifest.documents or manifest.others or manifest.problems):
        raise UserError(
            f"there are no objects in {', '.join(files)}",
            fix="give a Cluster API manifest; `azkube generate NAME` prints one",
        )


def refusals(manifest: Manifest, stored: Bodies, wanted: Bodies) -> Iterator[Finding]:
    """`wanted` is the whole state with the manifest laid over it."""
    for other in manifest.others:
        if other.api_version.partition("/")[0].endswith(CORE):
            yield _not_run(other.kind, other.name, other.position)
    # Of a class's template only the patched copies run, and those are judged in its place.
    classes = [each.object.to_json() for each in manifest.documents if each.object.KIND == _CLASS]
    classes += (body for key, body in wanted.items() if key.kind == _CLASS)
    halves = {key for body in classes for _, key in references(body)}
    for document in manifest.documents:
        obj, key = document.object, key_of(document.object)
        if (kind := find_kind(obj.KIND)) and not kind.runs:
            yield _not_run(obj.KIND, obj.name, document.locate("kind"))
            continue
        if key not in halves:
            yield from _of_fields(document, is_new=key not in stored)
        if key in stored and stored[key] != wanted[key]:
            yield from _of_edits(document, stored, wanted)


def locate(error: UserError, manifest: Manifest) -> None:
    """Add the file and line to an error that names a field of one of the manifest's objects."""
    for part in error.errors if isinstance(error, UserErrors) else ():
        locate(part, manifest)
    named = re.fullmatch(r"(\S+) (\S+)", error.field)
    if named and (source := _behind(named[1], named[2], manifest)):
        named = re.fullmatch(r"(\S+) (\S+)", source)
    documents = [each for each in manifest.documents if named and each.object.ref == named[1]]
    if named and len(documents) == 1 and error.reason != "InvalidManifest":
        position = documents[0].locate(named[2])
        where = position if position.written else f"a default; its object is at {position}"
        error.field = f"{named[1]} {position.field} ({where})"


def _behind(ref: str, path: str, manifest: Manifest) -> str | None:
    """For a field of an object that a topology of the manifest makes: the field that decides it."""
    bodies = {key_of(each.object): each.object.to_json() for each in manifest.documents}
    for _, expansion in expansions(bodies, bodies):
        for key, each in expansion.implied.items():
            if str(key) == ref:
                source = each.trace(parse_path(path))
                return f"{source.key} {format_path(source.path)}"
    return None


def _not_run(kind: str, name: str, position: Position) -> Finding:
    cause = f"azkube does not run {kind} objects"
    fix = (
        "remove it, or run upstream Cluster API, with azkube beneath it as the Azure provider: "
        "see docs/provider-only.md"
    )
    return Finding(UNSUPPORTED_KIND.name, "error", position, kind, name, cause, fix)


def _finding(document: Document, page: Page, path: str, cause: str, fix: str) -> Finding:
    obj = document.object
    return Finding(page.name, page.severity, document.locate(path), obj.KIND, obj.name, cause, fix)


def _of_fields(document: Document, *, is_new: bool) -> Iterator[Finding]:
    obj, body = document.object, document.object.to_json()
    refused = [
        (each.path, each.cause, each.fix)
        for half in (core, provider)
        for each in half.refused_fields(obj)
    ]
    if (replicas := dig(body, "spec", "replicas") or 0) > MOST_NODES:
        cause = f"it asks for {replicas} machines, and Kubernetes supports {MOST_NODES} nodes"
        refused.append(("spec.replicas", cause, "lower the count"))
    has_controller = any(owner.controller for owner in obj.metadata.owner_references)
    if is_new and obj.KIND.startswith("Machine") and has_controller:
        cause = "a controller made this object, and would make it a second time"
        refused.append(("metadata.ownerReferences", cause, "apply only its owner"))
    if obj.KIND == "Cluster" and not body.get("spec", {}).keys() & {
        "infrastructureRef",
        "topology",
    }:
        cause = "nothing says where in Azure this cluster is"
        refused.append(("spec.infrastructureRef", cause, "name its AzureCluster"))
    yield from (_finding(document, UNSUPPORTED_FIELD, *each) for each in refused)
    if holds_redacted(body):
        cause = "it came from `azkube get`, which hides secret values"
        yield _finding(document, REDACTED_VALUE, "", cause, "remove it, or restore the values")


def _of_edits(document: Document, stored: Bodies, wanted: Bodies) -> Iterator[Finding]:
    key = key_of(document.object)
    old, new = stored[key], wanted[key]
    for half in (core, provider):
        for each in half.refused_edits(from_json(old), from_json(new)):
            yield _finding(document, REFUSED_EDIT, each.path, each.cause, each.fix)
    if old.get("immutable") and _contents(old) != _contents(new):
        cause = "it is marked immutable, and its data would change"
        yield _finding(document, REFUSED_EDIT, "data", cause, "give the new data a new name")


def _contents(body: Mapping[str, object]) -> list[object]:
    return [body.get(field) for field in ("data", "binaryData", "immutable")]
