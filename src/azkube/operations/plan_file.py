"""The file of a saved plan: a readable header, and all else encrypted under a key of the home's.

A manifest may hold a secret anywhere, and a plain hash of one can be guessed. So the file can
travel as a build artefact, and is of use only where the clusters' own keys are anyway.
"""

import base64
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from azkube import __version__
from azkube.api.errors import UserError
from azkube.operations.target import Target
from azkube.store.protocol import Json

FORMAT = 1
KIND = "azkube plan"
_KEY_BYTES = 32
_NONCE_BYTES = 12
PLAN_AGAIN = "make a new plan with `azkube plan --out`, and review it"


def refuse_to_overwrite(path: Path) -> None:
    """A slip of the hand must not put a plan in the place of a manifest."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _parsed(path))):
        raise UserError(
            f"cannot save the plan as {path}",
            cause="that exists, and is not a saved plan",
            state="it is unchanged",
            fix="choose another name, or remove it",
        )


def write(path: Path, target: Target, content: Json) -> None:
    from azkube.operations.kubeconfig import write_private

    header = {"kind": KIND, "format": FORMAT, "azkube": __version__, "target": target.name}
    if target.home.identity:
        header["home"] = target.home.identity
    _make_key(_key_file(target))
    nonce = os.urandom(_NONCE_BYTES)
    sealed = _cipher(target).encrypt(nonce, json.dumps(content).encode(), _bytes(header))
    document = header | {"sealed": base64.b64encode(nonce + sealed).decode()}
    write_private(path, json.dumps(document, indent=2) + "\n")


def read(path: Path, target: Target) -> Json:
    def refusal(cause: str, fix: str = PLAN_AGAIN) -> UserError:
        return UserError(f"cannot apply {path}", cause=cause, state="nothing was changed", fix=fix)

    header = _parsed(path)
    if header is None:
        raise refusal(
            "it is not a saved plan", "give a manifest with -f; `plan --out` saves a plan"
        )
    if header.get("format") != FORMAT:
        cause = f"it has format {header.get('format')}, and this azkube reads format {FORMAT}"
        raise refusal(cause, f"apply it with the azkube that made it, or {PLAN_AGAIN}")
    if header.get("target") != target.name:
        cause = f"it is a plan for {header.get('target')}, and this command aims at {target.name}"
        raise refusal(cause, "give --sandbox to both `plan` and `apply`, or to neither")
    if header.get("home") != target.home.identity:
        homes = (header.get("home"), target.home.identity)
        made, used = (f"Kubernetes at {each}" if each else "a local file" for each in homes)
        cause = f"it is a plan for the state in {made}, and this command uses {used}"
        raise refusal(cause, "give the same --kubeconfig and --context to `plan` and `apply`")
    where = f"apply it with the AZKUBE_HOME that it was made with, or {PLAN_AGAIN}"
    if not _key_file(target).exists():
        raise refusal(f"its key, {_key_file(target)}, is not there", where)
    try:
        sealed = base64.b64decode(str(header.pop("sealed", "")))
        nonce, rest = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        content: Json = json.loads(_cipher(target).decrypt(nonce, rest, _bytes(header)))
    except (InvalidTag, ValueError):
        cause = f"it has been altered, or was made with another key than {_key_file(target)}"
        raise refusal(cause, where) from None
    # Defaults, add-ons and bootstrap data come from azkube itself, and a plan does not list them.
    if header["azkube"] != __version__:
        cause = f"azkube {header['azkube']} made it, and this is azkube {__version__}"
        raise refusal(cause, f"apply it with the azkube that made it, or {PLAN_AGAIN}")
    return content


def _parsed(path: Path) -> Json | None:
    with suppress(ValueError, RecursionError):
        document = json.loads(path.read_bytes())
        if isinstance(document, dict) and document.get("kind") == KIND:
            return document
    return None


def _bytes(header: Json) -> bytes:
    return json.dumps(header, sort_keys=True).encode()


def _key_file(target: Target) -> Path:
    return target.state.with_name("plan.key")


def _make_key(path: Path) -> None:
    if path.exists():
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(os.urandom(_KEY_BYTES))
        draft.flush()
        # Of two first plans at once, both must end up with the same whole key.
        with suppress(FileExistsError):
            os.link(draft.name, path)


def _cipher(target: Target) -> AESGCM:
    key = _key_file(target).read_bytes()
    if len(key) != _KEY_BYTES:
        raise UserError(f"{_key_file(target)} is damaged", fix=f"remove it, then {PLAN_AGAIN}")
    return AESGCM(key)
