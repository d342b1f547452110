"""A backup: one file for each object, as `clusterctl move --to-directory` writes them.

An index beside them holds the format, the cloud and each file's checksum. clusterctl reads every
file of a directory, so the index is a ConfigMap, which it passes over as part of no cluster.
"""

import fcntl
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from azkube.api.errors import UserError
from azkube.store.disk import fix_for
from azkube.store.object_files import objects_in
from azkube.store.protocol import Json, Key

FORMAT = 1
INDEX = "azkube-backup.yaml"
MOVE_LABEL = "clusterctl.cluster.x-k8s.io/move"
_OURS = "azkube"
"""The label's value where it was added only to make clusterctl take an object with no owner."""
_SUFFIXES = (".yaml", ".yml", ".json")
_LITTER = (".DS_Store",)


@dataclass(frozen=True)
class Origin:
    cloud: str
    """`azure` or `sandbox`."""
    home: str
    time: str
    paused: list[str]
    """As `namespace/name`: those that a person had paused. In the files, all of them are."""


@dataclass(frozen=True)
class Backup:
    objects: dict[Key, Json]
    """Whole, with uids, owner references and status."""
    origin: Origin | None
    """None if clusterctl wrote it. Its objects may then be of any kind and version."""


def read(folder: Path) -> Backup:
    """Refuses one that is incomplete or damaged, as far as that can be told."""
    folder = folder.resolve()
    if not folder.exists() and _aside(folder, "old").is_dir():
        folder = _aside(folder, "old")  # A write was killed between its two renames.
    if not folder.is_dir():
        fix = "give the directory that `move --to-directory` wrote"
        raise UserError(f"there is no directory {folder}", fix=fix)
    if (folder / INDEX).exists():
        return _read_indexed(folder)
    objects: dict[Key, Json] = {}
    for path in sorted(each for each in folder.iterdir() if each.suffix in _SUFFIXES):
        for body in _parse(path, path.read_bytes() if path.is_file() else b""):
            if objects.setdefault(Key.of(body), body) != body:
                raise _damaged(folder, f"{path.name} has {Key.of(body)} again, with other content")
    if any(_labels(body).get(MOVE_LABEL) == _OURS for body in objects.values()):
        raise _damaged(folder, f"{INDEX} is missing")
    if not any(key.kind == "Cluster" for key in objects):
        fix = "give the directory that `move --to-directory` wrote"
        raise UserError(f"{folder} holds no Cluster", fix=fix)
    return Backup(objects, None)


def replaced_by_writing(folder: Path) -> Backup | None:
    """The backup that is there now. Refuses a folder that holds anything else."""
    folder, fix = folder.resolve(), f"give a directory of its own, such as {folder / 'backup'}"
    if folder.is_mount() or folder == Path.cwd():
        cause = "a backup is put in place by renaming a whole directory"
        raise UserError(f"cannot write a backup to {folder} itself", cause=cause, fix=fix)
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file", fix="give a directory")
    if not folder.exists():
        return read(folder) if _aside(folder, "old").is_dir() else None
    names = {path.name for path in folder.iterdir()} - {*_LITTER}
    if INDEX in names:
        names -= {INDEX, *_index(folder)[1]}
    if names:
        cause = f"it holds {min(names)}, which is not part of a backup by azkube"
        raise UserError(f"cannot write a backup to {folder}", cause=cause, fix=fix)
    return read(folder) if (folder / INDEX).exists() else None


def write(folder: Path, objects: Iterable[Json], origin: Origin) -> None:
    """Whenever this is killed, `read` finds either the earlier backup or this one."""
    try:
        _write(folder.resolve(), objects, origin)
    except OSError as error:
        raise UserError(
            f"cannot write a backup to {folder}",
            cause=error.strerror or str(error),
            state="the clusters, and any earlier backup there, are as they were",
            fix=fix_for(error, "give a directory in a folder that you can write"),
        ) from error


def _write(folder: Path, objects: Iterable[Json], origin: Origin) -> None:
    new, old = _aside(folder, "new"), _aside(folder, "old")
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    files = {_file_name(Key.of(body)): _text(_for_clusterctl(body)) for body in objects}
    record = asdict(origin) | {"files": {name: _digest(text) for name, text in files.items()}}
    metadata = {"name": "azkube-backup", "namespace": "default", "uid": str(uuid.uuid4())}
    data = {"format": str(FORMAT), "index": json.dumps(record, sort_keys=True)}
    data["checksum"] = _digest(data["index"].encode())
    index = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
    with _opened(folder.parent) as parent, ExitStack() as undo:
        fcntl.flock(parent, fcntl.LOCK_EX)
        replaced_by_writing(folder)
        if new.exists():
            shutil.rmtree(new)
        new.mkdir(mode=0o700)
        undo.callback(shutil.rmtree, new, ignore_errors=True)  # Half a backup holds keys too.
        for name, text in (files | {INDEX: _text(index)}).items():
            with os.fdopen(os.open(new / name, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
        with _opened(new) as written:
            os.fsync(written)
        if folder.exists():
            if old.exists():
                shutil.rmtree(old)
            folder.rename(old)
        new.rename(folder)
        os.fsync(parent)
        if old.exists():
            shutil.rmtree(old)


def _read_indexed(folder: Path) -> Backup:
    origin, digests = _index(folder)
    objects = {}
    for name, digest in digests.items():
        path = folder / Path(name).name
        if not path.is_file():
            raise _damaged(folder, f"{name} is missing")
        if _digest(text := path.read_bytes()) != digest:
            raise _damaged(folder, f"{name} has changed since it was written")
        body = _parse(path, text)[0]
        if _labels(body).get(MOVE_LABEL) == _OURS:
            del body["metadata"]["labels"][MOVE_LABEL]
            if not body["metadata"]["labels"]:
                del body["metadata"]["labels"]
        objects[Key.of(body)] = body
    for path in folder.iterdir():
        if path.suffix in _SUFFIXES and path.name not in (INDEX, *digests):
            raise _damaged(folder, f"{path.name} is not part of it")
    return Backup(objects, origin)


def _index(folder: Path) -> tuple[Origin, dict[str, str]]:
    try:
        data = json.loads((folder / INDEX).read_bytes())["data"]
        if int(data["format"]) > FORMAT:
            raise UserError(
                f"{folder} was written by a newer azkube",
                cause=f"its format is {int(data['format'])}, and this one reads up to {FORMAT}",
                state="nothing was changed",
                fix="upgrade azkube",
            )
        if _digest(data["index"].encode()) != data["checksum"]:
            raise _damaged(folder, f"{INDEX} has changed since it was written")
        record = json.loads(data["index"])
        digests = dict(record.pop("files"))
        return Origin(**record), digests
    except (ValueError, KeyError, TypeError, AttributeError):
        raise _damaged(folder, f"{INDEX} cannot be read") from None


def _parse(path: Path, text: bytes) -> list[Json]:
    if (bodies := objects_in(text)) is None:
        raise _damaged(path.parent, f"{path.name} is not a whole Kubernetes object")
    return bodies


def _for_clusterctl(body: Json) -> Json:
    metadata = dict(body["metadata"])
    metadata.pop("managedFields", None)
    if not metadata.get("ownerReferences"):
        metadata["labels"] = {MOVE_LABEL: _OURS, **_labels(body)}
    # Nothing else would ever remove these, and azkube puts them back.
    finalizers = [f for f in metadata.pop("finalizers", []) if not f.startswith("azkube.io/")]
    return body | {"metadata": metadata | ({"finalizers": finalizers} if finalizers else {})}


def _file_name(key: Key) -> str:
    name = quote("_".join(key), safe="")
    return (name if len(name) <= 240 else f"{name[:200]}-{_digest(name.encode())[:16]}") + ".yaml"


def _labels(body: Json) -> Json:
    return body["metadata"].get("labels") or {}


def _text(body: Json) -> bytes:
    return json.dumps(body, indent=1, ensure_ascii=False).encode() + b"\n"


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


def _aside(folder: Path, which: str) -> Path:
    return folder.parent / f".{folder.name}.azkube-{which}"


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _damaged(folder: Path, cause: str) -> UserError:
    return UserError(
        f"the backup in {folder} is incomplete or damaged",
        cause=cause,
        state="nothing was changed",
        fix="use another copy of it, or make a new backup in another directory",
        reason="DamagedBackup",
    )
