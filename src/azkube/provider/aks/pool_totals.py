"""The machines behind a plan's changes to AKS node pools, which have no Machine objects."""

from collections import Counter
from collections.abc import Iterator

from azkube.arm.resource import Change, Json
from azkube.arm.session import Azure
from azkube.provider.aks.scope import MANAGED_CLUSTER
from azkube.provider.pools.preview import InstanceChange


async def node_changes(changes: list[Change], azure: Azure) -> tuple[str, list[InstanceChange]]:
    """The cluster's location, and the nodes that come and go."""
    own = [each for each in changes if each.id.is_a(f"{MANAGED_CLUSTER}/agentPools")]
    if not own or (id := own[0].id.parent) is None:
        return "", []
    made = {f.path: f.after for each in changes if each.id == id for f in each.fields}
    cluster = await azure.client.get(id) or made
    profiles = cluster.get("properties", {}).get("agentPoolProfiles") or []
    live = {each["name"]: each for each in profiles}
    # A stand-in that comes and goes is left out, as a rollout's surge is.
    times = Counter(each.id for each in own)
    lasting = [each for each in own if times[each.id] == 1 or each.action == "delete"]
    nodes = [node for each in lasting for node in _nodes(each, live.get(each.id.name, {}))]
    return str(cluster.get("location", "")), nodes


def _nodes(change: Change, before: Json) -> Iterator[InstanceChange]:
    edits = {each.path.removeprefix("properties."): each.after for each in change.fields}
    after = {} if change.action == "delete" else before | edits
    had, has = before.get("count") or 0, after.get("count") or 0
    old, new = before.get("vmSize", ""), after.get("vmSize", "")
    pool, owner = change.id.name, f"agentPools/{change.id.name}"
    for index in range(0 if change.action == "replace" else min(had, has), max(had, has)):
        if index >= had:
            yield InstanceChange("create", f"{pool}-(new {index - had + 1})", owner, new_size=new)
        elif index >= has:
            yield InstanceChange("delete", f"{pool}-(node {index + 1})", owner, old)
        else:
            yield InstanceChange("replace", f"{pool}-(node {index + 1})", owner, old, new)
