"""Refusals of what a request asks beyond its path, so that nothing in it is passed over."""

import re

from azkube.sandbox.arm.calls import Call
from azkube.sandbox.arm.errors import not_simulated
from azkube.sandbox.arm.ids import Id

_ONE_OR_ALL = "(/[^/]+)?"
_ANY = "[^/]+"
# For each option: the ends of the paths that honour it, and the values that they know.
# A `$filter` is read by the list's handler, which refuses the expressions that it does not know.
_OPTIONS: dict[str, dict[str, str]] = {
    "$skiptoken": {_ANY: ".*"},
    "$top": {_ANY: r"0*[1-9][0-9]{0,8}"},
    "$filter": {
        "resourceGroups|resources|roleAssignments|roleDefinitions": ".*",
        "Microsoft.Compute/virtualMachines": ".*",
        "Microsoft.Authorization/locks": r"atScope\(\)",
        "Microsoft.Compute/skus": "location eq '[^']*'",
    },
    "$expand": {
        "resources": "(createdTime|changedTime|provisioningState|[, ])+",
        f"virtualMachines{_ONE_OR_ALL}": "(instanceView|userData|[, ])+",
        f"virtualMachines/{_ANY}/extensions{_ONE_OR_ALL}": "instanceView",
        f"virtualMachineScaleSets/{_ANY}": "userData",
        "availabilitySets": r"virtualMachines/\$ref",
    },
    "$select": {
        f"virtualMachineScaleSets/{_ANY}/virtualMachines": "instanceView(/statuses)?",
        f"galleries/{_ANY}": "Permissions",
    },
    "$orderby": {f"skus/{_ANY}/versions": "name( asc| desc)?"},
    "format": {"listClusterUserCredential": "exec"},
    "server-fqdn": {"listCluster(Admin|User)Credential": "public"},
    "hibernate": {_ANY: "false"},
}
# The providers whose resources sit on top of any other resource.
_EXTENDING = ("microsoft.authorization", "microsoft.resources")
_OF_A_CLUSTER = "microsoft.kubernetesconfiguration"


def check_options(call: Call) -> None:
    for name, value in call.query.items():
        if value and (name.startswith("$") or name in _OPTIONS):
            known = _OPTIONS.get(name, {}).items()
            if not any(_allows(end, values, call.path, value) for end, values in known):
                raise not_simulated(f"{name}={value} on {call.method} {call.path}")


def check_place(id: Id, call: Call) -> None:
    """A network beneath a machine is no resource, and the list of them is not an empty one."""
    nested = id.key.split("/")[1::2].count("providers") > 1
    if id.namespace.lower() == _OF_A_CLUSTER:
        is_placed = id.scope.lower().split("/")[-2:-1] == ["managedclusters"]
    else:
        is_placed = not nested or id.namespace.lower() in _EXTENDING
    if not is_placed:
        raise not_simulated(f"{call.method} {call.path}")


def _allows(end: str, values: str, path: str, value: str) -> bool:
    flags = re.IGNORECASE | re.DOTALL
    return bool(
        re.fullmatch(f".*/({end})", path, flags) and re.fullmatch(values, value.strip(), flags)
    )
