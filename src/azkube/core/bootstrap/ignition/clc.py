"""A Container Linux Config, which describes Ignition 2, translated into Ignition 3."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from azkube.core.bootstrap.ignition import clc_schema, parts
from azkube.core.bootstrap.ignition.parts import Problem
from azkube.core.bootstrap.kubeadm import Json

_MIB = 2**20
_UPDATE_SETTINGS = {
    "update": {"group": "GROUP", "server": "SERVER"},
    "locksmith": {
        "reboot_strategy": "REBOOT_STRATEGY",
        "window_start": "LOCKSMITHD_REBOOT_WINDOW_START",
        "window_length": "LOCKSMITHD_REBOOT_WINDOW_LENGTH",
        "group": "LOCKSMITHD_GROUP",
        "etcd_endpoints": "LOCKSMITHD_ENDPOINT",
        "etcd_cafile": "LOCKSMITHD_ETCD_CAFILE",
        "etcd_certfile": "LOCKSMITHD_ETCD_CERTFILE",
        "etcd_keyfile": "LOCKSMITHD_ETCD_KEYFILE",
    },
}


@dataclass
class Translation:
    config: Json = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    """With any, `config` is incomplete. Paths are those within the Container Linux Config."""
    unknown: list[str] = field(default_factory=list)


def translate(text: str) -> Translation:
    reading = clc_schema.read(text)
    if reading.problems:
        return Translation({}, reading.problems, reading.unknown)
    given, storage = reading.config, _Storage(reading.config.get("storage", {}))
    settings = given.get("ignition", {})
    authorities = settings.get("security", {}).get("tls", {}).get("certificate_authorities", [])
    config = {
        "ignition": {
            "timeouts": _camel(settings.get("timeouts", {})),
            "security": {
                "tls": {"certificateAuthorities": [_remote(e, e["source"]) for e in authorities]}
            },
        },
        "storage": storage.translated(),
        "systemd": {"units": [_unit(each) for each in given.get("systemd", {}).get("units", [])]},
        "passwd": _camel(given.get("passwd", {})),
    }
    config["storage"]["files"] += [*_network_files(given), *_update_files(given)]
    return Translation(config, storage.problems, reading.unknown)


def _camel(value: Any, *without: str) -> Any:
    if isinstance(value, list):
        return [_camel(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        re.sub("_(.)", lambda found: found[1].upper(), key): _camel(each)
        for key, each in value.items()
        if key not in without
    }


def _remote(given: Json, url: str) -> Json:
    digest = given.get("verification", {}).get("hash")
    return {
        "source": url,
        "compression": given.get("compression"),
        "verification": digest and {"hash": f"{digest['function']}-{digest['sum'].lower()}"},
    }


def _unit(given: Json) -> Json:
    return ({"enabled": True} if given.get("enable") else {}) | dict(_camel(given, "enable"))


def _network_files(given: Json) -> list[Json]:
    texts = {}
    for unit in given.get("networkd", {}).get("units", []):
        texts[unit["name"]] = unit.get("contents")
        for each in unit.get("dropins", []):
            texts[f"{unit['name']}.d/{each['name']}"] = each.get("contents")
    return [
        parts.file(f"/etc/systemd/network/{name}", parts.inline(text.encode()))
        for name, text in texts.items()
        if text
    ]


def _update_files(given: Json) -> list[Json]:
    lines = [
        f"{names[key]}={shlex.quote(value)}"
        for section, names in _UPDATE_SETTINGS.items()
        for key, value in given.get(section, {}).items()
    ]
    return [parts.text_file("/etc/flatcar/update.conf", lines)] if lines else []


class _Storage:
    def __init__(self, given: Json) -> None:
        self._given = given
        self.problems: list[Problem] = []
        used = {node.get("filesystem") for kind in parts.NODES for node in given.get(kind, [])}
        # Version 3 reaches another filesystem through a path, where it is mounted for the while.
        self._roots = {
            each["name"]: f"/tmp/filesystem-{index}"
            for index, each in enumerate(given.get("filesystems", []))
            if each.get("name") in used - {None, "", "root"}
        }

    def translated(self) -> Json:
        makers = {
            "disks": self._disk,
            "raid": self._raid,
            "filesystems": self._filesystem,
            "files": self._file,
            "directories": self._directory,
            "links": self._link,
        }
        return {
            kind: [
                make(each, f"storage.{kind}[{index}]")
                for index, each in enumerate(self._given.get(kind, []))
            ]
            for kind, make in makers.items()
        }

    def _disk(self, given: Json, at: str) -> Json:
        partitions: list[Json] = []
        for index, each in enumerate(given.get("partitions", [])):
            partition = _camel(each, "size", "start")
            if not each.get("number") and not each.get("label"):
                taken = {other.get("number") for other in (*given["partitions"], *partitions)}
                partition["number"] = min(set(range(1, len(taken) + 2)) - taken)
            if kind := clc_schema.PARTITION_TYPES.get(each.get("type_guid", "")):
                partition["typeGuid"] = kind
            for name in ("size", "start"):
                if name in each:
                    place = f"{at}.partitions[{index}].{name}"
                    partition[f"{name}MiB"] = self._mebibytes(each[name], place)
            partitions.append(partition)
        return {**_camel(given), "device": parts.clean(given["device"]), "partitions": partitions}

    def _mebibytes(self, size: str, at: str) -> int:
        count = size.rstrip("KMGTiB")
        # The format counts in powers of two, however the unit is spelt.
        total: int = int(count) * 1024 ** "BKMGT".index(size[len(count) :][:1] or "B")
        if total % _MIB:
            self.problems.append((at, "Ignition 3 counts in whole MiB", "round it"))
        return total // _MIB

    def _raid(self, given: Json, at: str) -> Json:
        if given.get("spares") and given["level"] in ("linear", "raid0", "0", "stripe"):
            self.problems.append((f"{at}.spares", "this level has no spares", "remove it"))
        return given

    def _filesystem(self, given: Json, at: str) -> Json:
        mount = given["mount"]
        older, longest = mount.get("create", {}), parts.LONGEST_LABEL[mount["format"]]
        if len(mount.get("label", "").encode()) > longest:
            cause = f"a label of {mount['format']} has at most {longest} bytes"
            self.problems.append((f"{at}.mount.label", cause, "shorten it"))
        return {
            "wipeFilesystem": older.get("force"),
            "options": older.get("options", []),
            **_camel(mount, "create"),
            "device": parts.clean(mount["device"]),
            "path": self._roots.get(given.get("name")),
        }

    def _node(self, given: Json, at: str) -> Json:
        name = given.get("filesystem") or "root"
        if name != "root" and name not in self._roots:
            cause = "no entry of storage.filesystems has this name"
            self.problems.append((f"{at}.filesystem", cause, "add one, or write root"))
        if given.get("mode", 0) > 0o777:
            cause = "Ignition 3.3 sets no bit above 0777"
            self.problems.append((f"{at}.mode", cause, "write it in octal, such as 0644"))
        for owner in ("user", "group"):
            if len(given.get(owner, {})) > 1:
                self.problems.append((f"{at}.{owner}", "it has an id and a name", "keep one"))
        kept: Json = {k: given[k] for k in ("user", "group", "overwrite", "mode") if k in given}
        return {"path": self._roots.get(name, "") + parts.clean(given["path"]), **kept}

    def _file(self, given: Json, at: str) -> Json:
        contents, append = given.get("contents", {}), given.get("append", False)
        if len(contents) > 1:
            self.problems.append((f"{at}.contents", "it is both inline and remote", "keep one"))
        if append and given.get("overwrite"):
            self.problems.append((f"{at}.append", "the file is also overwritten", "keep one"))
        remote = contents.get("remote")
        source = (
            _remote(remote, remote["url"]) if remote else parts.inline(contents.get("inline", b""))
        )
        return parts.file(given["path"], source, append=append) | self._node(given, at)

    def _directory(self, given: Json, at: str) -> Json:
        return {"mode": 0o755} | self._node(given, at)

    def _link(self, given: Json, at: str) -> Json:
        node, target = self._node(given, at), given["target"]
        if given.get("hard"):
            target = self._roots.get(given.get("filesystem"), "") + target
        return node | {"target": target, "hard": given.get("hard")}
