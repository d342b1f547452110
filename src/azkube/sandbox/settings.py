"""What `Sandbox.configure` accepts. docs/sandbox.md describes each setting.

quotas, sizes, images     see catalog/catalog.py
principals                {client id: {"secret", "expiredSecrets", "roles": [grant]}}, where a
                          grant is {"role" | "actions" and "notActions", "scope"}
missingSubscriptions      [ids]
unregisteredProviders     [namespaces]
unregisteredFeatures      [namespace/name]
rules                     [{"method", "path", "times", "when", "status", "code", "message",
                          "headers"}]; see faults/rules.py
faults                    {kind: {"seed", "rate", "match"}}; see faults/registry.py
policies                  {"tags": {name: value}, "systemIdentity"}; see arm/policy.py
scaleSets                 {name: {"seconds", "room", "error"}}; see scale_sets/members.py
retiredVersions           {minor: true}; see aks/versions.py
pageSize, tokenLife, principalLag, hold
"""

import re
from typing import Any

from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.roles import BUILT_IN, find_role
from azkube.sandbox.catalog import registry as catalog
from azkube.sandbox.faults import registry as faults

_SETTINGS: dict[str, type] = {
    **catalog.SETTINGS,
    "principals": dict,
    "missingSubscriptions": list,
    "unregisteredProviders": list,
    "unregisteredFeatures": list,
    "rules": list,
    "faults": dict,
    "policies": dict,
    "scaleSets": dict,
    "retiredVersions": dict,
    "pageSize": int,
    "tokenLife": int,
    "principalLag": int,
    "hold": bool,
}
_PRINCIPAL: dict[str, type] = {"secret": str, "expiredSecrets": list, "roles": list}
_GRANT: dict[str, type] = {"role": str, "actions": list, "notActions": list, "scope": str}
_RULE: dict[str, type] = {
    **dict.fromkeys(("method", "path", "when", "code", "message"), str),
    "times": int,
    "status": int,
    "headers": dict,
}
_SIZE: dict[str, type] = {
    "restricted": bool,
    "restrictedZones": list,
    "zones": list,
    "family": str,
    "capabilities": dict,
}
_POLICIES: dict[str, type] = {"tags": dict, "systemIdentity": bool}
_SCALE_SET: dict[str, type] = {"seconds": int, "room": int, "error": str}
_TYPE_NAMES = {dict: "a map", list: "a list", int: "a whole number", str: "text", bool: "a boolean"}


def merge_settings(current: Json, changes: Any) -> Json:
    """A map is merged by its keys, and all else replaced. None removes, or withdraws a size."""
    _require(isinstance(changes, dict), "the settings must be a map")
    merged = dict(current)
    for name, value in changes.items():
        if value is None and name in _SETTINGS:
            merged.pop(name, None)
        elif isinstance(value, dict) and _SETTINGS.get(name) is dict:
            entries = (current.get(name, {}) | value).items()
            merged[name] = {k: v for k, v in entries if v is not None or name == "sizes"}
        else:
            merged[name] = value
    _check(merged)
    return merged


def _check(settings: Json) -> None:
    _check_map("the settings", settings, _SETTINGS)
    _require(settings.get("pageSize", 1) > 0, "pageSize must be at least 1")
    for name, kind in (("quotas", int), ("images", list), ("retiredVersions", bool)):
        _check_map(name, settings.get(name, {}), dict.fromkeys(settings.get(name, {}), kind))
    for name, size in settings.get("sizes", {}).items():
        _check_map(f"size {name}", {} if size is None else size, _SIZE)
    _check_map("policies", settings.get("policies", {}), _POLICIES)
    tags = settings.get("policies", {}).get("tags", {})
    _check_map("the policy's tags", tags, dict.fromkeys(tags, str))
    for name, scale_set in settings.get("scaleSets", {}).items():
        _check_map(f"scale set {name}", scale_set, _SCALE_SET)
    for client_id, principal in settings.get("principals", {}).items():
        _check_map(f"principal {client_id}", principal, _PRINCIPAL)
        for grant in principal.get("roles", ()):
            _check_map(f"a role of principal {client_id}", grant, _GRANT)
            known = "actions" in grant or find_role(grant.get("role", "")) is not None
            names = ", ".join(role.name for role in BUILT_IN)
            _require(known, f"a role of principal {client_id} needs actions, or one of: {names}")
    faults.check(settings.get("faults", {}))
    for rule in settings.get("rules", ()):
        _check_rule(rule)


def _check_rule(rule: Any) -> None:
    _check_map("a rule", rule, _RULE)
    moments = ("before", "after", "operation")
    _require(rule.get("when", "before") in moments, f"a rule's when must be one of {moments}")
    _require(200 <= rule.get("status", 500) < 600, "a rule's status must be from 200 to 599")
    try:
        re.compile(rule.get("path", ""))
    except re.error as error:
        raise _invalid(f"a rule's path is not a regular expression ({error})") from error


def _check_map(what: str, value: Any, members: dict[str, type]) -> None:
    _require(isinstance(value, dict), f"{what} must be a map")
    for name, item in value.items():
        _require(name in members, f"{name!r} is unknown in {what}; known are {', '.join(members)}")
        kind = members[name]
        _require(isinstance(item, kind), f"{name} in {what} must be {_TYPE_NAMES[kind]}")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise _invalid(message)


def _invalid(message: str) -> ArmError:
    return ArmError(400, "InvalidSetting", message)
