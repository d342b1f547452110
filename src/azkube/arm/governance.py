"""Which lock or policy stands behind a refusal, so that its fix can name it."""

import re
from collections.abc import Iterable
from typing import Any

_LOCKED = re.compile(r"are locked: '([^']+)'")
_ASSIGNMENT = re.compile(
    r"/(?:subscriptions|providers)/[^\s'\"]*/policyAssignments/[^'\"\\\n]+", re.IGNORECASE
)
_GROUP = re.compile(r"/subscriptions/[^/]+/resourceGroups/([\w.-]+)(?:/|$)", re.IGNORECASE)


def violations(error: dict[str, Any]) -> list[dict[str, str]]:
    """As details. A policy with a message of its own is named only in `additionalInfo`."""
    given = error.get("additionalInfo")
    found = []
    for each in given if isinstance(given, list) else ():
        info = each.get("info") if isinstance(each, dict) else None
        if isinstance(info, dict) and (id := info.get("policyAssignmentId")):
            name = info.get("policyDefinitionDisplayName") or info.get("policyAssignmentName")
            found.append({"code": "PolicyViolation", "message": f"'{name}', assigned as '{id}'"})
    return found


def fix_for(said: Iterable[str]) -> str:
    """Empty unless Azure names one. AKS passes such a refusal on under a code of its own."""
    text = "\n".join(said)
    if locked := _LOCKED.search(text):
        scopes = [scope.strip() for scope in locked[1].split(",")]
        group = _GROUP.match(scopes[0]) if len(scopes) == 1 else None
        listing = f"az lock list --resource-group {group[1]}" if group else "az lock list"
        return (
            f"remove the lock on {' and on '.join(scopes)}, then run the same command again; "
            f"`{listing}` shows it"
        )
    if "disallowed by policy" in text and (ids := _ASSIGNMENT.findall(text)):
        names = " and ".join(dict.fromkeys(id.rpartition("/")[2] for id in ids))
        return f"change the manifest to meet the policy assignment {names}, or get an exemption"
    return ""
