"""The administrator's password that Azure demands of a Windows machine.

Nobody is meant to know it: cloudbase-init sets another at first boot, and people sign in by SSH
key. So it is never stored, and is sent only when a machine or scale set is created.
"""

import secrets
from functools import lru_cache

from azkube.arm.ids import ResourceId


@lru_cache(maxsize=4096)
def admin_password(id: ResourceId) -> str:
    """The same within one process, so that a request that is repeated is the same request."""
    # Azure takes at most 123 characters, of at least three kinds.
    return "aZ9-" + secrets.token_urlsafe(89)
