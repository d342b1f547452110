"""The whole check of `apply`, on a cluster's stored objects, and what tells that they changed."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from azkube.api.base import Json
from azkube.api.defaults import with_defaults
from azkube.api.kinds import INFRASTRUCTURE, from_json, model_for
from azkube.api.paths import dig
from azkube.check.clusters import clusters
from azkube.check.findings import Finding, has_errors
from azkube.check.implied import as_run
from azkube.check.offline import check_offline
from azkube.check.switches import IGNORE
from azkube.check.world import World
from azkube.manifest.load import Manifest
from azkube.operations.online import OnlineCheck
from azkube.operations.preflight import baseline_of
from azkube.operations.references import Bodies, references
from azkube.operations.state import is_deleting
from azkube.provider.access import AzureAccess
from azkube.provider.cluster_identity import LENT_TO
from azkube.runtime.cache import ClusterKey
from azkube.runtime.objects import Objects
from azkube.store.protocol import Key

GROUPS = ("MachineDeployment", "MachinePool")
# Controllers write these as they build, which is no reason to check again.
_FILLED_IN = frozenset(
    {"controlPlaneEndpoint", "providerID", "providerIDList", "subscriptionID", "id"}
    | {"dataSecretName"}
)
_CREDENTIAL_FROM = "serviceoperator.azure.com/credential-from"


def parts_of(cluster: Key, objects: Objects) -> dict[Key, Json]:
    """What people write of a cluster. A change to any of it brings the reader another reconcile."""
    for kind in GROUPS:
        with suppress(ValueError):  # Only for the trigger. The check tells what cannot be read.
            objects.for_specs().list(model_for(kind), cluster.namespace, cluster.name)
    members = objects.members(ClusterKey(*cluster[1:]))
    pending = [cluster, *(Key.of(each) for each in members if each["kind"] in GROUPS)]
    parts: dict[Key, Json] = {}
    while pending:
        key = pending.pop()
        # A Secret has no generation, and an annotation may switch a rule off.
        body = None if key in parts else objects.body(key)
        if body and not (key.kind in GROUPS and is_deleting(body)):
            parts[key] = body
            pending += (named for _, named in references(body))
            pending += (Key("Secret", key.namespace, name) for name in _credentials(body))
    return parts


def _credentials(body: Json) -> set[str]:
    if not body["kind"].startswith("AzureASO"):
        return set()
    embedded = dig(body, "spec", "resources") or []
    named = (dig(each, "metadata", "annotations", _CREDENTIAL_FROM) for each in embedded)
    return {"aso-credential", *(name for name in named if isinstance(name, str))}


def digest(parts: Bodies) -> str:
    """Of what was asked for. It is stored, so no Secret is in it."""
    asked = [
        [key, _asked(body["spec"]), dig(body, "metadata", "annotations", IGNORE)]
        for key, body in sorted(parts.items())
        if "spec" in body
    ]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:16]


def contents(parts: Bodies) -> list[object]:
    """All in which a failure may have been mended."""
    return [
        (key, body.get("spec"), body.get("data"), _switches(body))
        for key, body in sorted(parts.items())
    ]


def _switches(body: Json) -> list[object]:
    annotations = dig(body, "metadata", "annotations") or {}
    return [annotations.get(IGNORE), annotations.get(LENT_TO)]


def _asked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _asked(item) for key, item in value.items() if key not in _FILLED_IN}
    return [_asked(item) for item in value] if isinstance(value, list) else value


async def check_cluster(
    cluster: Key, parts: Bodies, objects: Objects, access: AzureAccess, *, provider_only: bool
) -> list[Finding]:
    """Reads from Azure, and writes nothing."""
    if provider_only:  # Upstream makes what a topology stands for, and judges its own kinds.
        parts = _readable((key for key in parts if key.kind != "ClusterClass"), objects)
        spec = {k: v for k, v in parts[cluster]["spec"].items() if k != "topology"}
        parts = {**parts, cluster: parts[cluster] | {"spec": spec}}
    # An object that met no webhook has yet to get its defaults.
    written = (with_defaults(from_json(body)) for body in parts.values())
    world = World(Manifest(), written, complete=not provider_only)
    # A selector over a Namespace's labels, which it could not check, is tried on signing in.
    unchecked = ("identity-denies-namespace", "warning")
    findings = [each for each in check_offline(world) if (each.rule, each.severity) != unchecked]
    if provider_only:
        findings = [each for each in findings if _is_about_azure(each)]
    if has_errors(findings):
        return findings
    stored = _readable(map(Key.of, objects.members(ClusterKey(*cluster[1:]))), objects)
    world = as_run(world)
    online = OnlineCheck(world, access, "apply", (), baseline_of(stored, stored, [cluster]))
    return [*findings, *await online.run(clusters(world))]


def _readable(keys: Iterable[Key], objects: Objects) -> dict[Key, Json]:
    """Without the fields of a newer Cluster API, which the cache's models pass over."""
    return {key: objects.cache.models(model_for(key.kind), [key])[0].to_json() for key in keys}


def _is_about_azure(finding: Finding) -> bool:
    if finding.rule == "dangling-reference" and finding.cause.startswith("there is no Azure"):
        return True
    return model_for(finding.kind).GROUP == INFRASTRUCTURE
