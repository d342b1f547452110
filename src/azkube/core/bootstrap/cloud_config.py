"""The machine's own set-up in a KubeadmConfigSpec, under the names that cloud-init gives it."""

import base64
from collections.abc import Callable

from azkube.core.bootstrap.kubeadm import Json

ReadSecret = Callable[[str, str], str | bytes]
"""Gives the value of a Secret's key, from the Secret's name and the key, or raises."""

_RENAMED = {
    "homeDir": "homedir",
    "lockPassword": "lock_passwd",
    "primaryGroup": "primary_group",
    "sshAuthorizedKeys": "ssh_authorized_keys",
    "tableType": "table_type",
    "replaceFS": "replace_fs",
    "extraOpts": "extra_opts",
}
# Numbers where the hexadecimal code reads as one: older cloud-init schemas take nothing else.
_PARTITION_CODES = {
    "Linux": 83,
    "LinuxSwap": 82,
    "LinuxRAID": "fd",
    "LVM": "8e",
    "Fat32": "0c",
    "NTFS": "07",
    "LinuxExtended": 85,
}


def files(spec: Json, read_secret: ReadSecret) -> list[Json]:
    return [_file(file, read_secret) for file in spec.get("files", [])]


def machine_setup(spec: Json, read_secret: ReadSecret) -> Json:
    disks = spec.get("diskSetup", {})
    return {
        "ntp": spec.get("ntp"),
        "users": [_user(user, read_secret) for user in spec.get("users", [])],
        "disk_setup": {table["device"]: _table(table) for table in disks.get("partitions", [])},
        "fs_setup": [_filesystem(filesystem) for filesystem in disks.get("filesystems", [])],
        "mounts": spec.get("mounts"),
    }


def password(user: Json, read_secret: ReadSecret) -> str | None:
    if "passwdFrom" in user:
        return _secret(user["passwdFrom"], read_secret).decode(errors="replace").strip()
    return user.get("passwd")


def _renamed(section: Json, *without: str) -> Json:
    return {
        _RENAMED.get(key, key): value
        for key, value in section.items()
        if key not in without and value not in ("", [])
    }


def _secret(source: Json, read_secret: ReadSecret) -> bytes:
    value = read_secret(source["secret"]["name"], source["secret"]["key"])
    return value.encode() if isinstance(value, str) else value


def _file(file: Json, read_secret: ReadSecret) -> Json:
    written = _renamed(file, "content", "contentFrom", "contentFormat")
    content = file.get("content", "")
    if "contentFrom" in file:
        data = _secret(file["contentFrom"], read_secret)
        try:
            content = data.decode()
        except UnicodeDecodeError:
            written["encoding"] = "gzip+base64" if "gzip" in file.get("encoding", "") else "base64"
            content = base64.b64encode(data).decode()
    # Cluster API ends every file with a line break, and manifests that append rely on it.
    return {**written, "content": content.removesuffix("\n") + "\n" if content else ""}


def _user(user: Json, read_secret: ReadSecret) -> Json:
    written = _renamed(user, "passwdFrom", "inactive")
    if "passwdFrom" in user:
        written["passwd"] = password(user, read_secret)
    if user.get("inactive"):
        # cloud-init's own `inactive` is a number of days, and it ignores `true`.
        written["expiredate"] = "1970-01-02"
    if user.get("sudo", "").lower() == "false":
        del written["sudo"]  # As text, it would be written into sudoers as a rule.
    return written


def _table(table: Json) -> Json:
    written = _renamed(table, "device", "diskLayout")
    if parts := table.get("diskLayout"):
        written["layout"] = [_partition(part) for part in parts]
    return written


def _partition(part: Json) -> object:
    kind = part.get("partitionType")
    return [part["percentage"], _PARTITION_CODES.get(kind, kind)] if kind else part["percentage"]


def _filesystem(filesystem: Json) -> Json:
    written = _renamed(filesystem)
    if written.get("partition", "").isdecimal():
        written["partition"] = int(written["partition"])
    return written
