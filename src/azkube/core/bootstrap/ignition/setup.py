"""The machine's own set-up in a KubeadmConfigSpec, as Ignition 3 says it."""

import base64
import re

from azkube.api.errors import UserError
from azkube.core.bootstrap import cloud_config
from azkube.core.bootstrap.cloud_config import ReadSecret
from azkube.core.bootstrap.ignition import parts
from azkube.core.bootstrap.kubeadm import Json

_TAGS = {"LABEL": "by-label", "UUID": "by-uuid", "PARTLABEL": "by-partlabel"}


def machine_setup(spec: Json, files: list[Json], read_secret: ReadSecret) -> Json:
    """`files` are in the form of `cloud_config.files`."""
    disks, users, ntp = spec.get("diskSetup", {}), spec.get("users", []), spec.get("ntp", {})
    units = [_mount(entry, spec) for entry in spec.get("mounts", [])]
    own = _access_files(users)
    if ntp.get("enabled", bool(ntp.get("servers"))):
        units.append({"name": "ntpd.service", "enabled": True})
        own += [_ntp_file(ntp["servers"])] if ntp.get("servers") else []
    return {
        "passwd": {"users": [_user(user, read_secret) for user in users]},
        "storage": {
            "disks": [_disk(table) for table in disks.get("partitions", [])],
            "filesystems": [_filesystem(each) for each in disks.get("filesystems", [])],
            "files": [*own, *map(_file, files)],
        },
        "systemd": {"units": units},
    }


def device_of(source: str, spec: Json) -> str | None:
    """For the first word of a mount: a label of `diskSetup`, or one of fstab's forms."""
    for each in spec.get("diskSetup", {}).get("filesystems", []):
        if each.get("label") == source:
            return str(each["device"])
    tag, _, value = source.partition("=")
    if tag in _TAGS and value:
        return f"/dev/disk/{_TAGS[tag]}/{value}"
    return source if source.startswith("/") else None


def _file(given: Json) -> Json:
    data, encoding = given["content"].encode(), given.get("encoding", "")
    if "base64" in encoding:
        try:
            data = base64.b64decode(b"".join(data.split()), validate=True)
        except ValueError:
            raise UserError(
                f"the content of the file {given['path']} is not base64",
                field="files",
                fix="encode it, or remove its encoding",
                reason="InvalidConfiguration",
            ) from None
    contents = parts.inline(data)
    if "gzip" in encoding:
        source = "data:;base64," + base64.b64encode(data).decode()
        contents = {"compression": "gzip", "source": source}
    mode = int(given["permissions"], 8) if "permissions" in given else None
    written = parts.file(given["path"], contents, mode, append=given.get("append", False))
    for key, name in zip(("user", "group"), given.get("owner", "").split(":"), strict=False):
        if name := name.strip():
            written[key] = {"id": int(name)} if name.isdecimal() else {"name": name}
    return written


def _user(user: Json, read_secret: ReadSecret) -> Json:
    kept = ("name", "gecos", "homeDir", "shell", "primaryGroup", "sshAuthorizedKeys")
    return {key: user[key] for key in kept if key in user} | {
        "groups": user.get("groups", "").replace(",", " ").split(),
        "passwordHash": cloud_config.password(user, read_secret),
    }


def _access_files(users: list[Json]) -> list[Json]:
    files = [
        # sudo skips a file whose name holds a dot.
        parts.text_file(
            f"/etc/sudoers.d/{user['name'].replace('.', '%2E')}",
            [f"{user['name']} {user['sudo']}"],
            0o600,
        )
        for user in users
        if user.get("sudo", "false").lower() != "false"
    ]
    if names := [user["name"] for user in users if user.get("lockPassword") is False]:
        lines = [f"Match User {','.join(names)}", "  PasswordAuthentication yes"]
        files.append(parts.text_file("/etc/ssh/sshd_config.d/10-passwords.conf", lines, 0o600))
    return files


def _ntp_file(servers: list[str]) -> Json:
    answers = ["default nomodify nopeer noquery notrap limited kod", "127.0.0.1", "[::1]"]
    lines = [*(f"server {each}" for each in servers), *(f"restrict {each}" for each in answers)]
    return parts.text_file("/etc/ntp.conf", lines)


def _disk(table: Json) -> Json:
    return {
        "device": parts.clean(table["device"]),
        "wipeTable": table.get("overwrite"),
        "partitions": [{"number": 1}] if table.get("layout") else [],
    }


def _filesystem(given: Json) -> Json:
    return {
        "device": parts.clean(given["device"]),
        "format": given["filesystem"],
        "label": given.get("label"),
        "wipeFilesystem": given.get("overwrite"),
        "options": given.get("extraOpts", []),
    }


def _mount(entry: list[str], spec: Json) -> Json:
    source, target, *options = entry
    settings = {"What": device_of(source, spec) or "", "Where": parts.clean(target)}
    if options and options[0] in (*parts.FILESYSTEMS, "auto"):
        # A line of fstab: the type, the options, and two numbers that systemd has no use for.
        settings["Type"], options = options[0], options[1:2]
    settings["Options"] = ",".join(options)
    lines = [f"{key}={value.replace('%', '%%')}" for key, value in settings.items() if value]
    # systemd does not wait for a `nofail` mount, which would then hide what etcd has written.
    order = ["[Unit]", "Before=kubeadm.service kubelet.service containerd.service"]
    text = "\n".join([*order, "[Mount]", *lines, "[Install]", "WantedBy=multi-user.target", ""])
    return {"name": f"{_escaped(settings['Where'])}.mount", "enabled": True, "contents": text}


def _escaped(path: str) -> str:
    """systemd refuses a mount unit that is not named as `systemd-escape --path` would name it."""
    name = re.sub(
        rb"^\.|[^\w:./]", lambda found: rb"\x%02x" % found[0][0], path.strip("/").encode()
    )
    return name.decode().replace("/", "-") or "-"
