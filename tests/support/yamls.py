"""YAML for the manifests that tests edit. PyYAML's own reader and writer are ten times slower."""

import json
from functools import cache

import yaml

from azkube.manifest.dump import dump as _dump


def load_all(text):
    return list(yaml.load_all(text, yaml.CSafeLoader))


def dump_all(objects):
    """Variables such as `${NAME}` stay variables."""
    return yaml.dump_all(objects, Dumper=yaml.CSafeDumper)


def dump(objects):
    """What azkube's own `dump` gives, but an object that was seen before costs nothing."""
    return "---\n".join(map(_one, objects))


def _one(obj):
    try:
        text = json.dumps(obj)
    except TypeError:
        return _dump([obj])
    return _from_json(text) if json.loads(text) == obj else _dump([obj])


@cache
def _from_json(text):
    return _dump([json.loads(text)])
