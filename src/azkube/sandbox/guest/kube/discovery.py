"""The documents from which clients learn what the API serves."""

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.kube.kinds import DEPLOYMENT, POD, Kind
from azkube.sandbox.guest.kube.status import no_such_path

_VERBS = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"]


def version(git_version: str) -> Json:
    major, minor = git_version.lstrip("v").split(".")[:2]
    return {"major": major, "minor": minor, "gitVersion": git_version, "platform": "linux/amd64"}


def document(path: str, served: list[Kind]) -> Json:
    """The answer at a path that names no resource."""
    by_path: dict[str, list[Kind]] = {}
    for kind in served:
        by_path.setdefault(f"{'apis' if kind.group else 'api'}/{kind.api_version}", []).append(kind)
    groups = list(dict.fromkeys(kind.group for kind in served if kind.group))
    if not path:  # Upstream Cluster API's health probe asks for this.
        fixed = ["api", "apis", "healthz", "livez", "openapi/v3", "readyz", "version"]
        paths = [*fixed, *(f"apis/{group}" for group in groups), *by_path]
        return {"paths": sorted(f"/{each}" for each in paths)}
    if path == "api":
        return {"kind": "APIVersions", "versions": ["v1"]}
    if path == "apis":
        listed = [_group(group, served) for group in groups]
        return {"kind": "APIGroupList", "apiVersion": "v1", "groups": listed}
    if path.removeprefix("apis/") in groups:
        return {"kind": "APIGroup", "apiVersion": "v1", **_group(path.partition("/")[2], served)}
    if path in by_path:
        return {
            "kind": "APIResourceList",
            "apiVersion": "v1",
            "groupVersion": by_path[path][0].api_version,
            "resources": [entry for kind in by_path[path] for entry in _resources(kind)],
        }
    if path == "openapi/v3":
        return {"paths": {each: {"serverRelativeURL": f"/openapi/v3/{each}"} for each in by_path}}
    if described := by_path.get(path.removeprefix("openapi/v3/")):
        return _openapi(described)
    raise no_such_path()


def _group(group: str, served: list[Kind]) -> Json:
    names = dict.fromkeys(kind.version for kind in served if kind.group == group)
    versions = [{"groupVersion": f"{group}/{name}", "version": name} for name in names]
    return {"name": group, "versions": versions, "preferredVersion": versions[0]}


def _resources(kind: Kind) -> list[Json]:
    def part(name: str, verbs: list[str], **overrides: object) -> Json:
        shared = {"singularName": "", "namespaced": kind.namespaced, "kind": kind.name}
        return {"name": kind.plural + name, "verbs": verbs, **shared, **overrides}

    names = {"shortNames": kind.short_names, "categories": kind.categories}
    entries = [part("", _VERBS, singularName=kind.name.lower(), **names)]
    edits = ["get", "patch", "update"]
    if kind.has_status:
        entries.append(part("/status", edits))
    if kind == POD:
        entries.append(part("/eviction", ["create"], group="policy", version="v1", kind="Eviction"))
        entries.append(part("/portforward", ["get"], kind="PodPortForwardOptions"))
    if kind == DEPLOYMENT:
        entries.append(part("/scale", edits, group="autoscaling", version="v1", kind="Scale"))
    return entries


def _openapi(described: list[Kind]) -> Json:
    """No schemas: only the parameter that tells kubectl to leave validation to the server."""
    paths = {
        f"/{kind.plural}/{{name}}": {
            "patch": {
                "x-kubernetes-group-version-kind": {
                    "group": kind.group,
                    "version": kind.version,
                    "kind": kind.name,
                },
                "parameters": [{"name": "fieldValidation", "in": "query"}],
                "requestBody": {"content": {"application/merge-patch+json": {}}},
            }
        }
        for kind in described
    }
    return {"openapi": "3.0.0", "info": {"title": "Kubernetes", "version": "v1"}, "paths": paths}
