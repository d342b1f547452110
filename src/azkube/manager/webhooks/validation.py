"""From an admission request to its verdict, in the words of `check`."""

import asyncio

from azkube.api.base import Json
from azkube.api.kinds import find_kind
from azkube.api.paths import dig
from azkube.check.findings import Finding
from azkube.check.switches import IGNORE
from azkube.manager.webhooks.bodies import in_hub, modelled
from azkube.manager.webhooks.judging import judge
from azkube.manager.webhooks.neighbours import classes_of, neighbours
from azkube.operations.references import Bodies
from azkube.store.kubernetes.api import KubeApi

_TOPOLOGY_DRY_RUN = "topology.cluster.x-k8s.io/dry-run"
_MOST_SHOWN = 30


async def review(request: Json, api: KubeApi, *, provider_only: bool) -> Json:
    body, old = request["object"], request.get("oldObject")
    if request.get("subResource") == "scale":
        old = await _scaled(request, api)
        if old is None:
            return {"allowed": True}
        body = old | {"spec": old["spec"] | {"replicas": dig(body, "spec", "replicas") or 0}}
    if old and (dig(old, "metadata", "deletionTimestamp") or _judged(old) == _judged(body)):
        return {"allowed": True}
    # By such a dry run upstream's topology controller learns whether it needs a new template.
    is_marked = dig(body, "metadata", "annotations", _TOPOLOGY_DRY_RUN) is not None
    if is_marked and request.get("dryRun"):
        return {"allowed": True}
    around = await _around(body, api, provider_only=provider_only)
    # A class is judged with all its clusters, which must not keep a Lease from being renewed.
    return verdict(await asyncio.to_thread(judge, body, old, around, provider_only=provider_only))


def verdict(findings: list[Finding]) -> Json:
    errors = [each for each in findings if each.severity == "error"]
    warnings = [
        _line(f"[{each.rule}] {each.subject}: {each.message}; fix: {each.fix}")
        for each in findings
        if each.severity == "warning"
    ]
    response: Json = {"allowed": not errors, "warnings": warnings[:_MOST_SHOWN]}
    if errors:
        lines = [f"the check found {len(errors)} error{'s' * (len(errors) != 1)}"]
        for each in errors[:_MOST_SHOWN]:
            lines.append(f"error[{each.rule}] {each.subject}")
            lines += (f"  cause: {each.message}", f"  fix:   {each.fix}")
        response["status"] = {"code": 400, "message": "\n".join(map(_line, lines))}
    return response


def _line(text: str) -> str:
    """A person's text must not reach a terminal as control characters."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _judged(body: Json) -> list[object]:
    metadata = body["metadata"]
    annotations = metadata.get("annotations", {})
    read = {k: v for k, v in annotations.items() if "x-k8s.io/" in k or k == IGNORE}
    return [body.get("spec"), metadata.get("labels"), read]


async def _scaled(request: Json, api: KubeApi) -> Json | None:
    kind = find_kind(request["resource"]["resource"])
    if kind is None:
        return None
    return await api.get(kind.api_version(), kind.plural, request["name"], request["namespace"])


async def _around(body: Json, api: KubeApi, *, provider_only: bool) -> Bodies:
    if provider_only and not body["kind"].endswith("Template"):
        return {}
    try:
        hub = modelled(in_hub(body)).to_json()
    except ValueError:
        return {}
    return await (classes_of if provider_only else neighbours)(api, hub)
