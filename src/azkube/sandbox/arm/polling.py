"""The URLs at which operations are polled."""

from azkube.sandbox.arm.calls import Call, Reply, Route
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import timestamp
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.operations import Operation


def _status(cloud: Cloud, call: Call, id: str, namespace: str, **_: str) -> Reply:
    operation = _find(cloud, id)
    body: Json = {"status": operation.status}
    if namespace.lower() != "microsoft.network":
        body |= {"name": id, "startTime": timestamp(operation.started)}
        if operation.ended:
            body["endTime"] = timestamp(operation.ended)
    kind = cloud.type_of(Id.of(operation.target))
    if not operation.ended and kind.group_operations:
        return Reply(202, body, cloud.operations.headers(operation, kind.update, call))
    if not operation.ended:
        return Reply(200, body, cloud.operations.retry_after(operation))
    if operation.error:
        body["error"] = operation.error
    elif "/diskoperations/" in call.path.lower() and (disk := cloud.state.get(operation.target)):
        body["properties"] = {"output": cloud.type_of(disk.id).view(cloud, disk, call)}
    return Reply(200, body)


def _result(cloud: Cloud, call: Call, id: str, **_: str) -> Reply:
    operation = _find(cloud, id)
    if not operation.ended:
        location = {"Location": cloud.operations.url(id, call, result=True)}
        return Reply(202, None, location | cloud.operations.retry_after(operation))
    if operation.error:
        return Reply(409, {"error": operation.error})
    if operation.action == "delete" and Id.of(operation.target).namespace == "Microsoft.Network":
        headers = {
            "Azure-AsyncOperation": cloud.operations.url(id, call),
            "Location": cloud.operations.url(id, call, result=True),
        }
        return Reply(204, None, headers)
    record = cloud.state.get(operation.target)
    if record and operation.action in ("create", "update"):
        return Reply(200, cloud.type_of(record.id).view(cloud, record, call))
    if Id.of(operation.target).namespace == "Microsoft.ContainerService":
        return Reply(204, None, {"Location": cloud.operations.url(id, call, result=True)})
    return Reply(200)


def _find(cloud: Cloud, id: str) -> Operation:
    operation = cloud.operations.find(id.lower())
    if operation is None:
        raise ArmError(404, "NotFound", f"Operation {id} was not found.")
    return operation


def polling_routes(cloud: Cloud) -> list[Route]:
    located = "/subscriptions/{subscription}/providers/{namespace}/locations/{location}"
    collections = sorted({kind.operations for kind in cloud.types.values()})
    in_group = "/subscriptions/{subscription}/resourceGroups/{group}/providers/{namespace}"
    prefixes = sorted({kind.group_operations for kind in cloud.types.values()} - {""})
    return [
        *(Route("GET", f"{in_group}/{p}OperationStatuses/{{id}}", _status) for p in prefixes),
        *(Route("GET", f"{in_group}/{p}OperationResults/{{id}}", _result) for p in prefixes),
        Route("GET", "/subscriptions/{subscription}/operationresults/{id}", _result),
        Route("GET", located + "/operationResults/{id}", _result),
        *(Route("GET", f"{located}/{name}/{{id}}", _status) for name in collections),
    ]
