"""References from one resource to another: checked on the way in, reversed on the way out."""

from collections.abc import Iterable

from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.types import Write
from azkube.sandbox.network.bodies import member, refusal, unparsable


def target(reference: object, kind: str) -> Id:
    """The id in a reference, which must name a resource of that Network type."""
    text = dig(reference, "id")
    if text is None:
        raise unparsable("MissingJsonReferenceId", "Value for reference id is missing.")
    id = Id.parse(text)
    if id is None:
        raise ArmError(
            400,
            "LinkedInvalidPropertyId",
            f"Property id '{text}' is invalid. Expect fully qualified resource Id that start with "
            "'/subscriptions/{subscriptionId}' or '/providers/{resourceProviderNamespace}/'.",
        )
    if not same(id.type, f"Microsoft.Network/{kind}"):
        raise unparsable(
            "InvalidJsonReferenceWrongType",
            f"Reference Id {id} is referencing resource of a wrong type. "
            f"The Id is expected to reference resources of type {kind}.",
        )
    return id


def invalid_reference(id: Id, user: Id, cause: Json | None = None) -> ArmError:
    return refusal(
        "InvalidResourceReference",
        f"Resource {id} referenced by resource {user} was not found. Please make sure that the "
        "referenced resource exists, and that both resources are in the same region.",
        cause=cause,
    )


def not_provisioned(id: Id, user: Id, state: str, operation: str) -> Json:
    return {
        "code": "ReferencedResourceNotProvisioned",
        "message": f"Cannot proceed with operation because resource {id} used by resource {user} "
        f"is not in Succeeded state. Resource is in {state} state and the last operation that "
        f"updated/is updating the resource is {operation}.",
    }


def operation_name(id: Id, verb: str = "Put") -> str:
    """As Azure's messages have it: "PutSubnetOperation"."""
    plural = id.type.rpartition("/")[2].replace("IPAddresses", "IpAddresss")
    return f"{verb}{plural[0].upper()}{plural[1:-1]}Operation"


def link(cloud: Cloud, write: Write, holder: Json, key: str, kind: str) -> Json | None:
    """Check an optional reference, cut it down to its id, and return the body it points to."""
    if key not in holder:
        return None
    body = _resolve(cloud, write, target(holder[key], kind))
    holder[key] = {"id": body["id"]}
    return body


def link_all(cloud: Cloud, write: Write, holder: Json, key: str, kind: str) -> list[Json]:
    """The same for a list of references, which Azure leaves out when it is empty."""
    bodies = [_resolve(cloud, write, target(item, kind)) for item in member(holder, key, list)]
    set_references(holder, key, (body["id"] for body in bodies))
    return bodies


def _resolve(cloud: Cloud, write: Write, id: Id) -> Json:
    root, body = cloud.state.get(id.root), cloud.state.item(id)
    if root is None:
        cause = {"code": "NotFound", "message": f"Resource {id.root} not found."}
        raise invalid_reference(id, write.id, cause)
    if body is None or root.location != write.location or id.subscription != write.id.subscription:
        raise invalid_reference(id, write.id)
    if root.provisioning_state == "Deleting":
        cause = not_provisioned(id, write.id, "Deleting", operation_name(id.root, "Delete"))
        raise refusal(cause["code"], cause["message"])
    # Deleting a child rebuilds its parent, but asks nothing new of what its siblings point to.
    if dig(body, "properties.provisioningState") == "Updating" and write.call.method != "DELETE":
        cause = not_provisioned(id, write.id, "Updating", operation_name(id))
        raise refusal("RetryableError", "A retryable error occurred.", 429, cause)
    return body


def set_references(holder: Json, key: str, ids: Iterable[str]) -> None:
    holder[key] = [{"id": id} for id in ids]
    if not holder[key]:
        del holder[key]


def configurations_using(cloud: Cloud, id: Id | str) -> list[str]:
    """The IP configurations, of any type of resource, that use a subnet or a public address."""
    kinds = ("ipConfigurations", "frontendIPConfigurations", "bastionHostIpConfigurations")
    return users(cloud, id, *kinds)


def users(cloud: Cloud, id: Id | str, *collections: str) -> list[str]:
    """Those who refer to a resource, and whose own id ends in one of these collections."""
    wanted = {collection.lower() for collection in collections}
    return [user for user in cloud.state.users(id) if user.rsplit("/", 2)[1].lower() in wanted]


def copy_of(body: Json) -> Json:
    """Deep enough for a view to add to `properties`."""
    return {**body, "properties": dict(body["properties"])}
