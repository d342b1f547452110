"""Reads a Container Linux Config into plain values, and names whatever is wrong with it.

No message quotes a value: a configuration may hold secrets.
"""

import base64
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from azkube.core.bootstrap.ignition.parts import FILESYSTEMS, Problem
from azkube.core.bootstrap.kubeadm import Json


@dataclass(frozen=True)
class Text:
    pattern: str
    what: str


@dataclass(frozen=True)
class Refused:
    fix: str


def _one_of(*words: str) -> Text:
    return Text("|".join(words), f"one of {', '.join(words)}")


_GUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
PARTITION_TYPES = {
    "linux_filesystem_data": "0fc63daf-8483-4772-8e79-3d69d8477de4",
    "swap_partition": "0657fd6d-a4ab-43c4-84e5-0933c84b4f4f",
    "raid_partition": "a19d880f-05fc-4d3b-a006-743f0f84911e",
    "raid_containing_root": "be9067b9-ea49-4f15-b4f6-f36f8c9e1818",
}
_LINE = Text(r"[^\x00-\x1f]*", "one line of text")
_PATH = Text(r"/[^\x00-\x1f]*", "an absolute path")
_SIZE = Text(r"0|\d{1,15}(B|[KMGT]i?B)", "a size such as 10GiB")
_URL = Text(
    r"(?:https?|tftp|s3|gs)://[^\s/]+\S*|data:[^,\s]*,\S*", "an http, https, tftp, s3 or data URL"
)
_UNIT = Text(
    r"[\w:.@\\-]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)",
    "the name of a systemd unit, such as a.service",
)
_UNIT_DROP_INS = [{"name!": Text(r"[^/\s]+\.conf", "a name that ends in .conf"), "contents": str}]
_HASH = {"function!": _one_of("sha512"), "sum!": Text("[0-9a-fA-F]{128}", "128 hexadecimal digits")}
_OWNER = {"id": int, "name": _LINE}
_NODE = {"filesystem": _LINE, "path!": _PATH, "user": _OWNER, "group": _OWNER, "overwrite": bool}
_AS_UNIT = Refused("write its systemd unit or drop-in under systemd.units")
_REMOTE = Refused("write what the other configuration holds into this one")
_PARTITION = {
    "label": Text(r"[^:\x00-\x1f]{0,36}", "at most 36 characters, with no colon"),
    "number": int,
    "size": _SIZE,
    "start": _SIZE,
    "guid": Text(_GUID, "a GUID"),
    "type_guid": Text("|".join([_GUID, *PARTITION_TYPES]), "a GUID"),
}
_MOUNT = {
    "device!": _PATH,
    "format!": _one_of(*FILESYSTEMS),
    "wipe_filesystem": bool,
    "label": _LINE,
    "uuid": _LINE,
    "options": [str],
    "create": {"force": bool, "options": [str]},
}
_CONTENTS = {
    "inline": bytes,
    "local": Refused("write the file's text under contents.inline"),
    "remote": {"url!": _URL, "compression": _one_of("gzip"), "verification": {"hash": _HASH}},
}
_USER = {
    **dict.fromkeys(("name!", "password_hash", "gecos", "home_dir", "primary_group"), _LINE),
    **dict.fromkeys(("no_create_home", "no_user_group", "no_log_init", "system"), bool),
    "shell": _LINE,
    "uid": int,
    "groups": [_LINE],
    "ssh_authorized_keys": [str],
    "create": Refused("move its fields up, beside the user's name"),
}
# A name that ends in "!" is required.
_SCHEMA = {
    "ignition": {
        "config": {"append": _REMOTE, "replace": _REMOTE},
        "timeouts": {"http_response_headers": int, "http_total": int},
        "security": {
            "tls": {"certificate_authorities": [{"source!": _URL, "verification": {"hash": _HASH}}]}
        },
    },
    "storage": {
        "disks": [{"device!": _PATH, "wipe_table": bool, "partitions": [_PARTITION]}],
        "raid": [
            {
                "name!": _LINE,
                "level!": Text(r"linear|stripe|mirror|(raid)?(0|1|4|5|6|10)", "a RAID level"),
                "devices!": [_PATH],
                "spares": int,
                "options": [str],
            }
        ],
        "filesystems": [
            {"name": _LINE, "mount!": _MOUNT, "path": Refused("name its device under mount")}
        ],
        "files": [{**_NODE, "mode": int, "append": bool, "contents": _CONTENTS}],
        "directories": [{**_NODE, "mode": int}],
        "links": [{**_NODE, "target!": _LINE, "hard": bool}],
    },
    "systemd": {
        "units": [
            {
                **dict.fromkeys(("enable", "enabled", "mask"), bool),
                "name!": _UNIT,
                "contents": str,
                "dropins": _UNIT_DROP_INS,
            }
        ]
    },
    "networkd": {
        "units": [
            {
                "name!": Text(r"[^/\s]+\.(network|netdev|link)", "a name such as a.network"),
                "contents": str,
                "dropins": _UNIT_DROP_INS,
            }
        ]
    },
    "passwd": {
        "users": [_USER],
        "groups": [{"name!": _LINE, "gid": int, "password_hash": _LINE, "system": bool}],
    },
    "update": {"group": _LINE, "server": _LINE},
    "locksmith": {
        "reboot_strategy": _one_of("reboot", "etcd-lock", "off"),
        **dict.fromkeys(("window_start", "window_length", "group", "etcd_endpoints"), _LINE),
        **dict.fromkeys(("etcd_cafile", "etcd_certfile", "etcd_keyfile"), _LINE),
    },
    **dict.fromkeys(("etcd", "flannel", "docker"), _AS_UNIT),
}
_TAG = "tag:yaml.org,2002:"
_TRUTH = dict.fromkeys(("y", "yes", "true", "on"), True) | dict.fromkeys(
    ("n", "no", "false", "off"), False
)
_NUMBER = re.compile(r"0o?([0-7]{1,10})|(\d{1,10})", re.ASCII)
# Aliases can make a short text stand for millions of values.
_MOST_VALUES = 20_000


@dataclass
class Reading:
    config: Json = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """The paths of keys that the format does not have."""
    _values: int = 0

    def _value(self, node: yaml.Node, shape: Any, at: str) -> Any:
        self._values += 1
        if self._values > _MOST_VALUES:
            raise RecursionError
        if isinstance(shape, Refused):
            self.problems.append((at, "it has no equal in Ignition 3", shape.fix))
        elif isinstance(shape, dict):
            if isinstance(node, yaml.MappingNode):
                return self._mapping(node, shape, at)
            self._expect(at, "a mapping")
        elif isinstance(shape, list):
            if isinstance(node, yaml.SequenceNode):
                return [self._value(n, shape[0], f"{at}[{i}]") for i, n in enumerate(node.value)]
            self._expect(at, "a list")
        elif isinstance(node, yaml.ScalarNode):
            return self._scalar(node, shape, at)
        else:
            self._expect(at, "a single value")
        return None

    def _mapping(self, node: yaml.MappingNode, shape: Json, at: str) -> Json:
        yaml.constructor.SafeConstructor().flatten_mapping(node)
        shapes, found = {name.removesuffix("!"): each for name, each in shape.items()}, {}
        prefix = f"{at}." if at else ""
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            if name not in shapes:
                self.unknown.append(prefix + re.sub(r"[^\w-]", "?", name[:40]))
            elif value.tag != _TAG + "null":
                found[name] = self._value(value, shapes[name], prefix + name)
        for name in shapes:
            if f"{name}!" in shape and found.get(name, "") in ("", []):
                self.problems.append((prefix + name, "it is missing", "add it"))
        return found

    def _scalar(self, node: yaml.ScalarNode, shape: Any, at: str) -> Any:
        text: str = node.value
        if shape is bool:
            if text.lower() in _TRUTH:
                return _TRUTH[text.lower()]
            return self._expect(at, "true or false")
        if shape is int:
            if number := _NUMBER.fullmatch(text):
                return int(number[1], 8) if number[1] else int(text)
            return self._expect(at, "a whole number")
        try:
            data = base64.b64decode(text) if node.tag == _TAG + "binary" else text.encode()
            text = text if shape is bytes else data.decode()
        except ValueError:
            return self._expect(at, "valid text")
        if isinstance(shape, Text) and not re.fullmatch(shape.pattern, text):
            return self._expect(at, shape.what)
        return data if shape is bytes else text

    def _expect(self, at: str, what: str) -> Any:
        self.problems.append((at, f"it is not {what}", "correct it"))


def read(text: str) -> Reading:
    reading = Reading()
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        if root is not None:
            reading.config = reading._value(root, _SCHEMA, "")
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = "it is not valid YAML" + (f" at its line {mark.line + 1}" if mark else "")
        return Reading(problems=[("", cause, "correct it")])
    except RecursionError:
        return Reading(problems=[("", "it nests or repeats too much", "write it out plainly")])
    if butane := sorted({"variant", "version"} & set(reading.unknown)):
        cause = "it marks a Butane config, and this field takes a Container Linux Config"
        return Reading(problems=[(butane[0], cause, "rewrite it in that format")])
    return reading
