"""Private DNS zones, their links to networks, and their record sets."""

import base64
import ipaddress
import re
import uuid
from typing import ClassVar

from azkube.sandbox.arm.calls import PLATFORM, Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.paging import page
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Action, Answer, ResourceType, Write
from azkube.sandbox.arm.writing import build, store
from azkube.sandbox.network.references import copy_of, target

_ZONES = "Microsoft.Network/privateDnsZones"
_LINKS = f"{_ZONES}/virtualNetworkLinks"
_ZONE_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63}){1,33}", re.ASCII)
_MOST_TAGS = 15
_DATA = {
    "A": "aRecords",
    "AAAA": "aaaaRecords",
    "CNAME": "cnameRecord",
    "MX": "mxRecords",
    "PTR": "ptrRecords",
    "SOA": "soaRecord",
    "SRV": "srvRecords",
    "TXT": "txtRecords",
}


class _BareError(ArmError):
    """Private DNS sends its own refusals without ARM's envelope."""

    def reply_body(self) -> Json:
        return self.to_json()


class _Global(ResourceType):
    is_global = True
    etag = "guid"
    group_operations = "privateDns"
    late_preconditions = True
    create = Answer(202, "both", 30, "Creating", 30)
    update = Answer(202, "both", 30, "Updating", 30)
    delete = Answer(202, "both", 30, "Deleting", 30)

    def reply(self, view: Json, answer: Answer, headers: dict[str, str]) -> Json:
        return {}

    def check_busy(self, cloud: Cloud, record: Record, call: Call) -> None:
        message = (
            "Another operation is pending for requested object. "
            f"Operation group '/operations/groups/id/|{record.id}'."
        )
        raise _BareError(409, "Conflict", message)


def _record_sets(cloud: Cloud, zone: Record) -> list[Record]:
    return [each for each in cloud.state.in_scope(zone.id) if not same(each.id.type, _LINKS)]


def _list_all(cloud: Cloud, zone: Record, call: Call) -> Reply:
    return page(cloud, call, [each.body for each in _record_sets(cloud, zone)])


class Zones(_Global):
    name = _ZONES
    actions: ClassVar[dict[str, Action]] = {"GET ALL": _list_all}

    def build(self, cloud: Cloud, write: Write) -> None:
        if not _ZONE_NAME.fullmatch(write.id.name):
            message = f"The zone name '{write.id.name}' does not have enough labels, or is invalid."
            raise _BareError(400, "BadRequest", message)
        if len(write.body.get("tags", ())) > _MOST_TAGS:
            raise _BareError(400, "BadRequest", f"A zone can have at most {_MOST_TAGS} tags.")
        fresh = base64.b64encode(f"ImmutableZoneIdentity;{uuid.uuid4()};0".encode()).decode()
        write.body["properties"] = {
            "internalId": write.old.properties["internalId"] if write.old else fresh,
            "maxNumberOfRecordSets": 25000,
            "maxNumberOfVirtualNetworkLinks": 1000,
            "maxNumberOfVirtualNetworkLinksWithRegistration": 100,
        }

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        if old is None:
            id = record.id.child("SOA", "@")
            body = {"properties": {"ttl": 3600, "soaRecord": {"host": "azureprivatedns.net"}}}
            write = Write(id, body, {}, None, Call("PUT", id.text, PLATFORM))
            build(cloud, write)
            store(cloud, write, "Succeeded")

    def check_delete(self, cloud: Cloud, record: Record) -> None:
        if links := cloud.state.in_scope(record.id, _LINKS):
            names = ", ".join(f"'{each.id.text.rpartition('/providers/')[2]}'" for each in links)
            raise ArmError(
                409,
                "CannotDeleteResource",
                "Cannot delete resource while nested resources exist. Some existing nested "
                f"resource IDs include: {names}. Please delete all nested resources before "
                "deleting this resource.",
            )

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        body, links = copy_of(record.body), cloud.state.in_scope(record.id, _LINKS)
        body["properties"].update(
            numberOfRecordSets=len(_record_sets(cloud, record)),
            numberOfVirtualNetworkLinks=len(links),
            numberOfVirtualNetworkLinksWithRegistration=sum(
                each.properties["registrationEnabled"] for each in links
            ),
        )
        return body

    def precondition_failed(self, id: Id, sent: str, etag: str) -> ArmError:
        return _stale(f"Zone {id.name}", sent)


class Links(_Global):
    name = _LINKS

    def build(self, cloud: Cloud, write: Write) -> None:
        properties = write.properties
        id = target(properties.get("virtualNetwork"), "virtualNetworks")
        network = cloud.state.get(id)
        if network is None:
            raise _BareError(400, "BadRequest", f"Virtual network resource not found for '{id}'")
        if not isinstance(properties.get("registrationEnabled"), bool):
            raise _BareError(400, "BadRequest", "The property registrationEnabled is required.")
        if write.old and not same(_network_of(write.old), id.text):
            raise _BareError(400, "BadRequest", "The virtual network of a link cannot be changed.")
        zone = write.id.parent
        for other in cloud.state.of_type(_LINKS):
            is_twin = same(other.id.parent.name, zone.name) and same(_network_of(other), id.text)
            if is_twin and other.id != write.id:
                message = (
                    f"Private zone '{zone.name}' is already linked to the virtual network '{id}'."
                )
                raise _BareError(409, "Conflict", message)
        properties.update(
            virtualNetwork={"id": network.id.text}, virtualNetworkLinkState="InProgress"
        )

    def finish(self, cloud: Cloud, record: Record, action: str) -> None:
        record.properties["virtualNetworkLinkState"] = "Completed"

    def precondition_failed(self, id: Id, sent: str, etag: str) -> ArmError:
        what = f"Virtual Network link '{id.name}' for the Private DNS zone '{id.parent.name}'"
        return _stale(what, sent)


class _RecordSets(ResourceType):
    tracked = False
    has_state = False
    etag = "guid"

    def build(self, cloud: Cloud, write: Write) -> None:
        properties, name, zone = write.properties, write.id.name, write.id.parent
        key = _DATA[self.name.rpartition("/")[2]]
        if key.endswith("s"):
            properties.setdefault(key, [])
        if not isinstance(properties.get("ttl"), int):
            raise _BareError(400, "BadRequest", "The record set's TTL is missing or invalid.")
        try:
            for each in properties.get("aRecords", ()):
                ipaddress.IPv4Address(each.get("ipv4Address"))
        except ValueError:
            raise _BareError(400, "BadRequest", "The provided ip address is not valid.") from None
        for other in cloud.state.in_scope(zone):
            kinds = {each.type.rpartition("/")[2].upper() for each in (other.id, write.id)}
            is_record = not same(other.id.type, _LINKS)
            if is_record and same(other.id.name, name) and len(kinds) > 1 and "CNAME" in kinds:
                message = f"A CNAME record set cannot share the name '{name}' with another."
                raise _BareError(409, "Conflict", message)
        fqdn = f"{zone.name}." if name == "@" else f"{name}.{zone.name}."
        properties.update(fqdn=fqdn, isAutoRegistered=False)

    def precondition_failed(self, id: Id, sent: str, etag: str) -> ArmError:
        return _stale(f"Record set {id.name}", sent)


def _network_of(link: Record) -> str:
    return str(dig(link.body, "properties.virtualNetwork.id"))


def _stale(what: str, sent: str) -> ArmError:
    how = "exists already and hence cannot be created again"
    if sent != "*":
        how = "has been modified (etag mismatch)"
    return _BareError(412, "PreconditionFailed", f"The {what} {how}.")


TYPES: list[ResourceType] = [
    Zones(),
    Links(),
    *(type(f"{kind}Records", (_RecordSets,), {"name": f"{_ZONES}/{kind}"})() for kind in _DATA),
]
