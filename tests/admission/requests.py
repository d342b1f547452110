"""Manifests as kubectl sends them, and the webhooks' answers without an API server."""

from copy import deepcopy

from azkube.api.kinds import find_kind
from azkube.manager.webhooks.defaulting import default_patch
from azkube.manager.webhooks.judging import judge
from azkube.manifest.reader import read_documents
from azkube.manifest.sources import read_source
from azkube.manifest.variables import read_env_file
from tests.support.shared import shared


def sent(path, **variables):
    """The objects of our kinds in a file, with their variables filled in."""
    known = read_env_file(shared("upstream", "templates.env")) | {"CI_RG": "demo"} | variables
    problems = []
    bodies = [body for body, _ in read_documents(read_source(str(path)), known, problems)]
    assert problems == []
    ours = [_as_received(b) for b in bodies if b["apiVersion"] != "v1" and find_kind(b["kind"])]
    for body in ours:
        body["metadata"].setdefault("namespace", "default")
    return ours


def _as_received(value):
    if isinstance(value, dict):
        return {key: _as_received(item) for key, item in value.items() if item is not None}
    return [_as_received(item) for item in value] if isinstance(value, list) else value


def template(flavor=None, **variables):
    name = f"cluster-template-{flavor}.yaml" if flavor else "cluster-template.yaml"
    return sent(shared("upstream", "templates", name), **variables)


def first(bodies, kind):
    return deepcopy(next(each for each in bodies if each["kind"] == kind))


def defaulted(body, old=None):
    body = deepcopy(body)
    for change in default_patch({"uid": "u", "object": body, "oldObject": old}):
        steps = change["path"].split("/")[1:]
        *parents, last = (step.replace("~1", "/").replace("~0", "~") for step in steps)
        node = body
        for step in parents:
            node = node[step]
        if change["op"] == "remove":
            del node[last]
        else:
            node[last] = change["value"]
    return body


def findings(body, old=None, around=None, *, provider_only=False):
    return judge(defaulted(body, old), old, around or {}, provider_only=provider_only)


def errors(*arguments, **options):
    found = findings(*arguments, **options)
    return [(each.rule, each.position.field) for each in found if each.severity == "error"]
