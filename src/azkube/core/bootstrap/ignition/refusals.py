"""What a KubeadmConfigSpec asks for that Ignition cannot do. A machine given it would not boot."""

import re
from collections.abc import Iterator

from azkube.core.bootstrap.ignition import parts, setup
from azkube.core.bootstrap.ignition.document import additional_config
from azkube.core.bootstrap.ignition.parts import Problem
from azkube.core.bootstrap.kubeadm import Json

ADDITIONAL = "ignition.containerLinuxConfig.additionalConfig"
_ABSOLUTE = ("Ignition takes only an absolute path", "start it with /")


def refusals(spec: Json) -> Iterator[Problem]:
    yield from _files(spec)
    yield from _disks(spec.get("diskSetup", {}))
    yield from _lines(spec)
    yield from _additional(spec)


def absent_features(spec: Json) -> Iterator[tuple[str, str]]:
    """The fields that Cluster API too rejects beside Ignition, each with what it asks for."""
    disks = spec.get("diskSetup", {})
    if spec.get("bootCommands"):
        yield "bootCommands", "boot commands"
    for index, user in enumerate(spec.get("users", [])):
        if user.get("inactive"):
            yield f"users[{index}].inactive", "inactive users"
    for index, table in enumerate(disks.get("partitions", [])):
        if table.get("tableType") == "mbr":
            yield f"diskSetup.partitions[{index}].tableType", "MBR tables"
    for index, each in enumerate(disks.get("filesystems", [])):
        for field in ("replaceFS", "partition"):
            if each.get(field):
                yield f"diskSetup.filesystems[{index}].{field}", field


def _files(spec: Json) -> Iterator[Problem]:
    for index, file in enumerate(spec.get("files", [])):
        if not file["path"].startswith("/"):
            yield f"files[{index}].path", *_ABSOLUTE
        if not re.fullmatch(r"(0o)?0*[0-7]{1,3}", file.get("permissions", "0")):
            cause = "Ignition 3.3 takes an octal mode of at most 0777"
            yield f"files[{index}].permissions", cause, "set other bits in preKubeadmCommands"


def _disks(disks: Json) -> Iterator[Problem]:
    for kind in ("partitions", "filesystems"):
        for index, each in enumerate(disks.get(kind, [])):
            at = f"diskSetup.{kind}[{index}]"
            if not each["device"].startswith("/"):
                yield f"{at}.device", *_ABSOLUTE
            if each.get("diskLayout"):
                fix = "give sizes under storage.disks in additionalConfig"
                yield f"{at}.diskLayout", "Ignition has no shares of a disk", fix
            if kind == "partitions":
                continue
            if (longest := parts.LONGEST_LABEL.get(each["filesystem"])) is None:
                fix = f"choose one of {', '.join(parts.FILESYSTEMS)}"
                yield f"{at}.filesystem", "Ignition cannot make it", fix
            elif len(each.get("label", "").encode()) > longest:
                cause = f"a label of {each['filesystem']} has at most {longest} bytes"
                yield f"{at}.label", cause, "shorten it"


def _lines(spec: Json) -> Iterator[Problem]:
    """These are written into files that have no way to quote."""
    for index, user in enumerate(spec.get("users", [])):
        if not re.fullmatch(r"\w[\w.-]*", user["name"], re.ASCII):
            yield f"users[{index}].name", "it is no user name", "use letters, digits and _.-"
    for index, server in enumerate(spec.get("ntp", {}).get("servers", [])):
        if not server.isprintable():
            yield f"ntp.servers[{index}]", "it is not one line of text", "list each server apart"
    for index, entry in enumerate(spec.get("mounts", [])):
        at = f"mounts[{index}]"
        if len(entry) < 2 or not entry[1].startswith("/"):
            yield at, "it names no directory to mount on", "write [LABEL, /PATH, OPTION...]"
        elif (device := setup.device_of(entry[0], spec)) is None:
            cause = "no entry of diskSetup.filesystems has this label"
            yield at, cause, "write such a label, LABEL=NAME or a device's path"
        elif any(not word.isprintable() or word.endswith("\\") for word in (device, *entry)):
            yield at, "it holds a line break or ends in a backslash", "remove that"


def _additional(spec: Json) -> Iterator[Problem]:
    translation = additional_config(spec)
    problems = list(translation.problems)
    if spec.get("ignition", {}).get("containerLinuxConfig", {}).get("strict"):
        cause = "a Container Linux Config has no such key, and strict is set"
        problems += [(path, cause, "correct or remove it") for path in translation.unknown]
    storage = translation.config.get("storage", {})
    paths = [node["path"] for kind in parts.NODES for node in storage.get(kind, [])]
    paths += [parts.clean(file["path"]) for file in spec.get("files", [])]
    for index, link in enumerate(storage.get("links", [])):
        if any(path.startswith(link["path"] + "/") for path in paths):
            cause = "Ignition 3 writes nothing through a link that it makes"
            problems.append((f"storage.links[{index}]", cause, "write to the link's target"))
    for path, cause, fix in problems:
        yield ADDITIONAL, f"{path}: {cause}" if path else cause, fix
