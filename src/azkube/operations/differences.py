"""How two versions of an object differ, field by field, with no value that could be a secret."""

import re
from collections.abc import Iterator
from typing import Any

from azkube.arm.resource import FieldChange

HIDDEN = "(hidden)"
# People substitute secrets into files, commands and chart values as freely as into a Secret.
_PRIVATE_PATH = re.compile(
    r"^(data|stringData|binaryData)\b"
    r"|(^|\.)(content|\w*commands|commandToExecute|script|fileUris|valuesTemplate|mounts"
    r"|extraOpts|extraEnvs|kubeConfig|sshPublicKey|keyData|protectedSettings|additionalConfig)\b"
    # A class's patch may carry any of these there. The patched object shows the harmless ones.
    r"|\b(topology\.variables|variables\.overrides|jsonPatches)\[.*\]\.(value|valueFrom\.template)\b"
    r"|\.openAPIV3Schema\b.*\.default\b"
    # These annotations of a dump hold a copy of the whole object.
    r"|/(last-applied-configuration|conversion-data)$"
    r"|(passw(or)?d|passphrase|secret|token|credential|connection[-_]?string"
    r"|(access|account|api|private|shared|workspace|license)[-_]?key)s?(\]\.value)?$",
    re.IGNORECASE,
)
_PRIVATE_TEXT = re.compile(
    r"://[^/\s]*@|[?&]sig=|(password|secret|token|(account|access)key)=|PRIVATE KEY-----"
    r"|\b[a-z0-9]{6}\.[a-z0-9]{16}\b",
    re.IGNORECASE,
)


def differences(before: Any, after: Any, path: str = "") -> Iterator[FieldChange]:
    if before == after:
        return
    if _are(dict, before, after):
        for key in (before or {}) | (after or {}):
            inner = f"{path}.{key}" if path else key
            yield from differences((before or {}).get(key), (after or {}).get(key), inner)
    elif _are(list, before, after) and (named := _by_name(before or [], after or [])):
        old, new = named
        if old == new:
            yield FieldChange(f"{path} (order)", list(old), list(new))
        for name in old | new:
            if name in old and name in new:
                yield from differences(old[name], new[name], f"{path}[{name}]")
            else:
                yield discreet(FieldChange(f"{path}[{name}]", old.get(name), new.get(name)))
    else:
        yield discreet(FieldChange(path, before, after))


def discreet(change: FieldChange) -> FieldChange:
    path = change.path
    return FieldChange(path, _shown(change.before, path), _shown(change.after, path))


def _shown(value: Any, path: str) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, dict):
        return {key: _shown(item, f"{path}.{key}") for key, item in value.items()}
    if _PRIVATE_PATH.search(path) or (isinstance(value, str) and _PRIVATE_TEXT.search(value)):
        return HIDDEN
    if isinstance(value, list):
        return [_shown(item, f"{path}[{_name(item)}]") for item in value]
    return value


def _name(entry: Any) -> str:
    keys = ("name", "path", "nameSuffix") if isinstance(entry, dict) else ()
    return next((str(entry[key]) for key in keys if entry.get(key)), "")


def _are(kind: type, *values: Any) -> bool:
    return any(values) and all(value is None or isinstance(value, kind) for value in values)


def _by_name(*lists: list[Any]) -> list[dict[str, Any]]:
    """Each list by its entries' names, or nothing unless all have one of their own."""
    named = [{_name(entry): entry for entry in entries} for entries in lists]
    is_sound = all("" not in n and len(n) == len(e) for n, e in zip(named, lists, strict=True))
    return named if is_sound else []
