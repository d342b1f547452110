"""From embedded Azure Service Operator objects to ARM resources. Pure.

The operator's specs are ARM's bodies with `properties` flattened, ids replaced by references,
and secrets replaced by the names of Secrets. This undoes the three.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from azkube.api.azure.aso import AzureASOManagedCluster
from azkube.api.base import Json
from azkube.api.errors import UserError
from azkube.api.paths import dig_dotted as dig
from azkube.arm.ids import ResourceId
from azkube.arm.resource import Mode, Resource
from azkube.provider.aso.embedded import CLUSTER, FREE_MAPS, SHAPES, Embedded

_OPERATORS_OWN = ("azureName", "owner", "operatorSpec")
_SECRETS = (
    "servicePrincipalProfile.secret",
    "windowsProfile.adminPassword",
    "aadProfile.serverAppSecret",
)
# ARM's name for each reference that is not its stem and `Id`.
_ID_FIELDS = {
    "reference": "id",
    "applicationSecurityGroupsReferences": "applicationSecurityGroups",
    "dnsZoneResourceReferences": "dnsZoneResourceIds",
} | {
    f"{stem}Reference": f"{stem}ID"
    for stem in (
        "capacityReservationGroup",
        "diskEncryptionSet",
        "hostGroup",
        "nodePublicIPPrefix",
        "podSubnet",
        "proximityPlacementGroup",
        "vnetSubnet",
    )
}


@dataclass(frozen=True)
class Translator:
    subscription: str
    known: Sequence[Embedded]
    """All that an owner or a reference may name."""
    secret: Callable[[str, str], str | None]
    """The text in a Secret, by its name and key."""

    def id_of(self, each: Embedded) -> ResourceId:
        shape = SHAPES[each.kind]
        if not shape.owner:
            return ResourceId.of_group(self.subscription, each.azure_name)
        named = {**each.body["spec"]["owner"], "kind": shape.owner}
        owner = self._target(each, named, "owner")
        if not owner.type.lower().endswith((SHAPES[shape.owner].type or "/resourceGroups").lower()):
            raise _fault(each, "owner", f"{owner} is not a {shape.owner}", "correct it")
        if "/" in shape.type:
            return owner.resource(shape.type, each.azure_name)
        return owner.child(shape.type, each.azure_name)

    def resource(self, each: Embedded) -> Resource:
        spec = {k: v for k, v in each.body["spec"].items() if k not in _OPERATORS_OWN}
        flat, outer = self._value(each, spec, ""), SHAPES[each.kind].outer
        body = {key: value for key, value in flat.items() if key in outer}
        if properties := {key: value for key, value in flat.items() if key not in outer}:
            body["properties"] = properties
        at = f"{each.holder.ref} {each.path}"
        mode = Mode.OWNED
        if isinstance(each.holder, AzureASOManagedCluster):
            mode = Mode.REFERENCE if each.is_only_read else Mode.CREATE_OR_BORROW
        return Resource(
            self.id_of(each),
            body,
            mode=mode,
            write_only=tuple(f"properties.{path}" for path in _SECRETS if each.kind == CLUSTER),
            api_version=each.api_version,
            field=at,
            fields={
                ("" if key in outer else "properties.") + _arm_name(key): f"{at}.spec.{key}"
                for key in spec
            },
        )

    def _value(self, each: Embedded, value: Any, path: str) -> Any:
        key = path.rpartition(".")[2]
        if value is None or key in FREE_MAPS:
            return value
        if path in _SECRETS:
            return self._secret(each, value, path)
        if isinstance(value, list):
            items = [self._value(each, item, path) for item in value]
            if path == "identity.userAssignedIdentities":
                return _by_id(each, items, path)
            return [_nested(item) for item in items] if path == "delegations" else items
        if _arm_name(key) != key:
            return str(self._target(each, value, path))
        if isinstance(value, dict):
            return {
                _arm_name(name): self._value(each, item, f"{path}.{name}".lstrip("."))
                for name, item in value.items()
            }
        return value

    def _target(self, each: Embedded, reference: Any, path: str) -> ResourceId:
        if arm_id := dig(reference, "armId"):
            return ResourceId(arm_id)
        kind, name = dig(reference, "kind"), dig(reference, "name")
        for other in self.known:
            if (other.kind, other.name) == (kind, name):
                return self.id_of(other)
        cause = f"no object of this cluster embeds a {kind or 'resource'} named {name!r}"
        raise _fault(each, path, cause, "embed it, or give its armId")

    def _secret(self, each: Embedded, reference: Any, path: str) -> str:
        name, key = dig(reference, "name"), dig(reference, "key")
        if not (isinstance(name, str) and isinstance(key, str)):
            raise _fault(each, path, "it must name a Secret", "give a name and a key")
        if (text := self.secret(name, key)) is None:
            cause = f"there is no Secret {name} with the key {key}"
            raise _fault(each, path, cause, "add it to the manifest")
        return text


def _arm_name(key: str) -> str:
    if key.endswith("Reference") and key not in _ID_FIELDS:
        return key.removesuffix("Reference") + "Id"
    return _ID_FIELDS.get(key, key)


def _by_id(each: Embedded, identities: list[Any], path: str) -> Json:
    if not all(dig(identity, "id") for identity in identities):
        raise _fault(each, path, "an entry has no reference", "give each a reference.armId")
    return {identity["id"]: {} for identity in identities}


def _nested(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    return {"name": item.get("name"), "properties": {k: v for k, v in item.items() if k != "name"}}


def _fault(each: Embedded, path: str, cause: str, fix: str) -> UserError:
    return each.refusal(f"spec.{path}", cause, fix).error(each.holder)
