"""Finding a cluster, its pools and its network among Terraform's resources."""

import json
from collections.abc import Sequence

from azkube.api.errors import UserError
from azkube.arm.ids import ResourceId
from azkube.manifest.sources import Source
from azkube.operations.account import Account
from azkube.operations.importing import azurerm
from azkube.operations.importing.found import Found
from azkube.operations.importing.manifest import Imported, manifest_of
from azkube.operations.importing.terraform_state import Instance, State, letting_go, state_in

_CLUSTER = "azurerm_kubernetes_cluster"
_POOL = "azurerm_kubernetes_cluster_node_pool"
_COMPANIONS = ("azurerm_kubernetes_", "azapi_")
_RANGES = {"azurerm_virtual_network": "address_space", "azurerm_subnet": "address_prefixes"}


def from_terraform(
    source: Source, account: Account, group: str | None = None, name: str | None = None
) -> Imported:
    whole = state_in(source)
    try:
        return _imported(_chosen(source.name, whole.instances, group, name), whole, account)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        # The error's own text could quote a secret.
        raise UserError(
            f"cannot read the cluster in {source.name}",
            cause="an attribute is missing, or is not as azurerm 3.x and 4.x write it",
            fix="run `terraform apply -refresh-only`, or import from Azure with -g GROUP -n NAME",
        ) from None


def _imported(cluster: Instance, whole: State, account: Account) -> Imported:
    id, instances = _id(cluster), whole.instances
    pools = [e for e in instances if e.type == _POOL and e.is_managed and _id(e).parent == id]
    state = azurerm.settings_of(cluster.attributes)
    pool_states = [
        azurerm.settings_of({**state.take("default_node_pool"), "mode": "System"}),
        *(azurerm.settings_of(pool.attributes) for pool in pools),
    ]
    arm_pools = [azurerm.arm_pool(each) for each in pool_states]
    users = [each for each in instances if each.type != _POOL and _refers_to(id, each)]
    companions = [each.address for each in users if each.type.startswith(_COMPANIONS)]
    live = azurerm.arm_cluster(state)
    found = Found(id, live, arm_pools, _ranges(instances), companions, whole.secrets)
    imported = manifest_of(found, account)
    json.dumps(imported.items, ensure_ascii=False).encode()  # Raises on half a surrogate pair.
    imported.unexpressed += azurerm.left_of(state)
    for each in pool_states:
        imported.unexpressed += [f"pool {each.peek('name')}: {p}" for p in azurerm.left_of(each)]
    imported.terraform = letting_go([cluster, *pools], instances)
    if users:
        imported.terraform += (
            "\n\n# These stay in Terraform. Give them the cluster's id from a data source:"
            + "".join(f"\n#   {block}" for block in dict.fromkeys(each.block for each in users))
        )
    return imported


def _refers_to(id: ResourceId, instance: Instance) -> bool:
    texts = (value for key, value in instance.attributes.items() if key != "id")
    return instance.is_managed and any(isinstance(each, str) and id == each for each in texts)


def _chosen(
    file: str, instances: Sequence[Instance], group: str | None, name: str | None
) -> Instance:
    clusters = [each for each in instances if each.type == _CLUSTER and each.is_managed]
    if not clusters:
        raise UserError(
            f"{file} holds no {_CLUSTER}",
            fix="give the state of the workspace that built the cluster, or import from Azure "
            "with -g GROUP -n NAME",
        )
    matching = [
        each for each in clusters if _is(group, _id(each).group or "") and _is(name, _id(each).name)
    ]
    if len(matching) == 1:
        return matching[0]
    choices = (f"-g {_id(each).group} -n {_id(each).name}  ({each.address})" for each in clusters)
    what = f"{len(matching)} clusters" if matching else "no such cluster"
    raise UserError(f"{file} holds {what}", fix="\n".join(["choose one:", *choices]))


def _is(wanted: str | None, actual: str) -> bool:
    return wanted is None or wanted.lower() == actual.lower()


def _id(instance: Instance) -> ResourceId:
    return ResourceId(instance.attributes["id"])


def _ranges(instances: Sequence[Instance]) -> dict[ResourceId, list[str]]:
    ranges = {}
    for each in instances:
        if each.type in _RANGES and each.attributes.get("id"):
            for inline in each.attributes.get("subnet") or []:
                prefixes = inline.get("address_prefixes") or [inline.get("address_prefix")]
                ranges[_id(each).child("subnets", inline["name"])] = list(filter(None, prefixes))
            ranges[_id(each)] = each.attributes.get(_RANGES[each.type]) or []
    return ranges
