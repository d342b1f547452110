"""The one request of Microsoft Graph that is served: `az role assignment list` names by it."""

from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import Call, Reply, Route
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig
from azkube.sandbox.arm.errors import Json, invalid_content
from azkube.sandbox.identity.managed import USER_ASSIGNED


def _get_by_ids(cloud: Cloud, call: Call) -> Reply:
    """The directory holds the managed identities and the caller. Other ids are left out."""
    ids = dig(call.body, "ids")
    if not isinstance(ids, list):
        raise invalid_content("ids must be a list")
    names = {
        principal: principal
        for principal, entry in cloud.state.table(access.MANAGED).items()
        if entry["known"] is not None
    }
    for identity in cloud.state.of_type(USER_ASSIGNED):
        names[identity.properties["principalId"]] = identity.properties["clientId"]
    names[call.caller.object_id] = call.caller.client_id
    wanted = dict.fromkeys(str(id).lower() for id in ids)
    return Reply(200, {"value": [_principal(id, names[id]) for id in wanted if id in names]})


def _principal(id: str, name: str) -> Json:
    kind = "#microsoft.graph.servicePrincipal"
    return {"@odata.type": kind, "id": id, "servicePrincipalNames": [name]}


ROUTES = [Route("POST", "/v1.0/directoryObjects/getByIds", _get_by_ids)]
