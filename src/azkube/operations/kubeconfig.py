"""`kubeconfig`: the administrator's credential for a cluster."""

import base64
import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from azkube.api.errors import UserError
from azkube.api.labels import HOLDS_TOKEN, secret_name
from azkube.api.paths import dig
from azkube.core.kubeconfig import usable, with_proxy
from azkube.core.pki import KeyPair
from azkube.operations.state import find_cluster
from azkube.store.disk import fix_for
from azkube.store.home import Home
from azkube.store.protocol import Json, Key


def stored_kubeconfig(home: Home, name: str, namespace: str | None) -> str:
    bodies = home.read(["Cluster", "Secret"], about=name)
    cluster = find_cluster(bodies, name, namespace)
    held = {Key.of(body): body for body in bodies}
    secret, ca = (
        held.get(Key("Secret", cluster.namespace, secret_name(name, purpose)), {})
        for purpose in ("kubeconfig", "ca")
    )
    if dig(secret, "metadata", "annotations", HOLDS_TOKEN) == "true":
        user = Key("Secret", cluster.namespace, secret_name(name, "kubeconfig-user"))
        secret = held.get(user, {})
    kubeconfig = _text(secret, "value")
    if not kubeconfig:
        raise UserError(
            f"cluster {name} has no kubeconfig yet",
            cause="it is made once the cluster's API has an address",
            fix="run the command that creates the cluster again; `azkube describe` shows its state",
        )
    if not (ca and dig(secret, "metadata", "ownerReferences")):
        return kubeconfig  # A person's own.
    return usable(
        kubeconfig, KeyPair(_text(ca, "tls.crt"), _text(ca, "tls.key")), datetime.now(UTC)
    )


def _text(secret: Json, key: str) -> str:
    return base64.b64decode(dig(secret, "data", key) or "").decode(errors="replace")


def through(kubeconfig: str, proxy: str | None) -> str:
    return with_proxy(kubeconfig, proxy) if proxy else kubeconfig


def holds_only(path: Path, kubeconfig: str) -> bool:
    """Whether writing there would lose nothing but an older kubeconfig of the same cluster."""
    import yaml

    if not path.exists():
        return True
    if not path.is_file():
        raise UserError(f"cannot write {path}", cause="it is not a file", fix="name a file")
    try:
        old, new = (yaml.safe_load(text) for text in (path.read_text(), kubeconfig))
        return old is None or old["contexts"] == new["contexts"]
    except (yaml.YAMLError, ValueError, LookupError, TypeError):
        return False


def write_private(path: Path, text: str) -> None:
    """Replace the file in one step with one that only its owner has ever been able to read."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".azkube-") as folder:
            draft = Path(folder, "kubeconfig")
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())  # Some file systems only now say that they are full.
            draft.replace(target)
    except OSError as error:
        raise UserError(
            f"cannot write {path}",
            cause=error.strerror or "",
            fix=fix_for(error, "choose a file in a folder that exists and that you can write"),
        ) from error
