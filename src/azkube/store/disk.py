"""What to tell a person whose disk refuses a write."""

import errno
import os
from pathlib import Path

FREE_SPACE = "free some disk space, then run the same command again"
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def fix_for(error: BaseException, otherwise: str = "") -> str:
    return FREE_SPACE if getattr(error, "errno", None) in _FULL else otherwise


def is_read_only(path: Path) -> bool:
    """Root could write to what nobody may, but whoever made it so meant otherwise."""
    try:
        return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)) and path.exists()
    except FileNotFoundError:
        return False
