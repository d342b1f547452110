"""Run the offline rules on a manifest's text, in this process."""

from azkube.check.offline import check_offline
from azkube.check.world import World
from azkube.manifest.load import Source, load
from tests.support.yamls import dump


def findings(manifest, variables=None):
    """`manifest` is YAML text, or a list of objects as dicts."""
    text = manifest if isinstance(manifest, str) else dump(manifest)
    return check_offline(World(load([Source("cluster.yaml", text)], variables or {})))
