"""Private endpoints, each with the network interface that Azure keeps for it."""

from azkube.sandbox.arm.calls import PLATFORM, Call
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import clone, dig, same
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Write
from azkube.sandbox.arm.writing import build, store
from azkube.sandbox.network.base import NetworkResource, answers
from azkube.sandbox.network.bodies import children, member, refusal, unparsable
from azkube.sandbox.network.interfaces import Interfaces
from azkube.sandbox.network.references import link, link_all

_STATUS = {
    "privateLinkServiceConnections": "Approved",
    "manualPrivateLinkServiceConnections": "Pending",
}


class PrivateEndpoints(NetworkResource):
    name = "Microsoft.Network/privateEndpoints"
    create, update, delete = answers(seconds=30, retry_after=10)

    def shape(self, cloud: Cloud, write: Write) -> None:
        properties = write.properties
        if link(cloud, write, properties, "subnet", "virtualNetworks/subnets") is None:
            raise refusal("SubnetIsRequired", f"Subnet reference is required for {write.id}.")
        link_all(cloud, write, properties, "applicationSecurityGroups", "applicationSecurityGroups")
        _shape_connections(cloud, write)
        generated = f"{write.id.name[:39]}.nic.{properties['resourceGuid']}"
        name = properties.setdefault("customNetworkInterfaceName", "") or generated
        nic = Id.of(f"{write.id.scope}/providers/{Interfaces.name}/{name}")
        properties.update(networkInterfaces=[{"id": nic.text}], customDnsConfigs=[])
        if write.old and _fixed(write.old.properties) != _fixed(properties):
            raise refusal(
                "CannotChangePrivateLinkConnectionOnPrivateEndpoint",
                f"The subnet, interface and connections of {write.id} cannot be changed.",
            )
        if not write.old and cloud.state.get(nic):
            message = f"Network interface {nic} of private endpoint {write.id} already exists."
            raise refusal("NetworkInterfaceAlreadyExists", message)
        children(write, "ipConfigurations")
        _interface(cloud, write.id, write.body)  # Refuses an address that cannot be had.

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        store(cloud, _interface(cloud, record.id, record.body), "Succeeded")

    def deleted(self, cloud: Cloud, record: Record) -> None:
        if nic := cloud.state.get(record.properties["networkInterfaces"][0]["id"]):
            cloud.remove(nic)


def _shape_connections(cloud: Cloud, write: Write) -> None:
    listed = {key: children(write, key) for key in _STATUS}
    if sum(map(bool, listed.values())) != 1:
        raise refusal(
            "PrivateEndpointMustHaveOneKindOfConnection",
            f"Private endpoint {write.id} must have either automatic or manual connections.",
        )
    for key, connections in listed.items():
        for id, connection in connections:
            target = Id.parse(connection.get("privateLinkServiceId") or "")
            if target is None:
                raise unparsable("MissingJsonProperty", f"{id} has no privateLinkServiceId.")
            # A type that the sandbox does not serve is taken to exist.
            if target.type.lower() in cloud.types and cloud.state.item(target) is None:
                raise refusal("ResourceNotFound", f"Resource {target} not found.", 404)
            is_service = same(target.type, "Microsoft.Network/privateLinkServices")
            if not (is_service or member(connection, "groupIds", list)):
                raise refusal(
                    "MissingParameterOnPrivateLinkServiceConnection",
                    f"Private link service connection {id} is missing required parameter "
                    "'group Id'.",
                )
            connection["privateLinkServiceConnectionState"] = {"status": _STATUS[key]}


def _fixed(properties: Json) -> str:
    targets = [
        [key, dig(each, "properties.privateLinkServiceId"), dig(each, "properties.groupIds")]
        for key in _STATUS
        for each in properties[key]
    ]
    return str([properties["subnet"], properties["networkInterfaces"], targets]).lower()


def _interface(cloud: Cloud, endpoint: Id, body: Json) -> Write:
    properties = body["properties"]
    fixed = [
        {
            "privateIPAllocationMethod": "Static",
            "privateIPAddress": dig(each, "properties.privateIPAddress"),
        }
        for each in properties["ipConfigurations"]
    ]
    configurations = [
        {
            "name": f"privateEndpointIpConfig.{index}",
            "properties": each | {"subnet": clone(properties["subnet"]), "primary": index == 0},
        }
        for index, each in enumerate(fixed or [{}])
    ]
    id = Id.of(properties["networkInterfaces"][0]["id"])
    old = cloud.state.get(id)
    wanted = {"location": body["location"], "properties": {"ipConfigurations": configurations}}
    call = Call("PUT", id.text, PLATFORM, {"api-version": "2025-03-01"}, body=wanted)
    write = Write(id, clone(wanted), clone(old.hidden) if old else {}, old, call)
    build(cloud, write)
    write.body["managedBy"] = endpoint.text
    return write
