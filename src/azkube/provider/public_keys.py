"""Whether a field holds an SSH public key."""

import base64

_KEY_PREFIXES = ("ssh-", "ecdsa-", "sk-")


def is_public_key(encoded: str) -> bool:
    try:
        return base64.b64decode(encoded).decode().lstrip().startswith(_KEY_PREFIXES)
    except ValueError:
        return False
