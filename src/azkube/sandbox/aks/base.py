"""What managed clusters and their pools share: names, refusals, and one operation at a time."""

from collections.abc import Iterable

from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import ArmError, Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.state import Record

CLUSTERS = "Microsoft.ContainerService/managedClusters"
POOLS = f"{CLUSTERS}/agentPools"


class AksError(ArmError):
    """AKS itself answers without the `error` wrapper that ARM's gateway uses."""

    subcode = ""

    def reply_body(self) -> Json:
        return {"details": None, "subcode": self.subcode} | self.to_json()


def refusal(code: str, message: str, status: int = 400) -> AksError:
    return AksError(status, code, message)


def pools_of(cloud: Cloud, cluster: Record) -> list[Record]:
    return cloud.state.in_scope(cluster.id, POOLS)


def cluster_of(cloud: Cloud, child: Id) -> Record:
    cluster = cloud.state.get(child.parent)
    assert cluster is not None, "a child goes with its parent"
    return cluster


def spelt(id: Id | str) -> str:
    """An id as AKS returns it."""
    return str(id).replace("/resourceGroups/", "/resourcegroups/")


def given(properties: Json, read_only: Iterable[str] = ()) -> Json:
    """What a request sets. To AKS, empty text is the same as none."""
    return {k: v for k, v in properties.items() if v != "" and k not in read_only}


def check_unchanged(new: Json, old: Json, paths: Iterable[str], prefix: str = "") -> None:
    for path in paths:
        if not same(_comparable(dig(new, path)), _comparable(dig(old, path))):
            message = f"Changing property '{prefix}{path}' is not allowed."
            raise refusal("PropertyChangeNotAllowed", message)


def _comparable(value: object) -> object:
    return (sorted(value) if isinstance(value, list) else value) or None


def check_running(cluster: Record) -> None:
    if dig(cluster.properties, "powerState.code") == "Stopped":
        message = "Operations are not allowed while the managed cluster is stopped. Start it first."
        raise refusal("OperationNotAllowed", message)


def check_idle(records: Iterable[Record]) -> None:
    for record in records:
        if record.operation:
            state = record.provisioning_state
            other = f"operation ({state})"
            if record.id.is_child:
                other = f"agentpool operation ({record.id.name} - {state})"
            raise refusal(
                "OperationNotAllowed",
                f"Operation is not allowed: Another {other} is in progress, please wait for it to "
                "finish before starting a new operation. See https://aka.ms/aks-pending-operation "
                "for more details",
                409,
            )
