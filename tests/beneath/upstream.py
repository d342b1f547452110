"""An API server with upstream's own CRDs for the core kinds, and manifests that it takes."""

from azkube.api.conversion import to_hub
from azkube.api.kinds import find_kind
from tests.support.shared import shared
from tests.support.yamls import load_all


def upstream_crds():
    every = sorted(shared("upstream", "crds").glob("*.yaml"))
    files = [each for each in every if not each.name.startswith("infrastructure.")]
    return [definition for each in files for definition in load_all(each.read_text())]


def in_v1beta2(manifest):
    """Those CRDs convert nothing. No default is filled in, as they have no webhook either."""

    def converted(body):
        kind, version = find_kind(body["kind"]), body["apiVersion"].rpartition("/")[2]
        if version == kind.hub:
            return body
        return to_hub(kind.model(version).from_json(_without_nulls(body))).data

    return [converted(each) for each in load_all(manifest)]


def _without_nulls(value):
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return value
