"""Managed clusters. A write of one may also change the pools that it has, but adds none."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from azkube.sandbox.aks import nodes, outbound, versions
from azkube.sandbox.aks.actions import CLUSTER_ACTIONS
from azkube.sandbox.aks.base import CLUSTERS, check_idle, check_running, pools_of, refusal, spelt
from azkube.sandbox.aks.pool_rules import autoscale, built_pool, check_system_pool, state_of_change
from azkube.sandbox.aks.profiles import build_profiles
from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import Call, Reply
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import dig, same
from azkube.sandbox.arm.errors import Json
from azkube.sandbox.arm.ids import Id
from azkube.sandbox.arm.stamps import stamp
from azkube.sandbox.arm.state import Record
from azkube.sandbox.arm.types import Action, Answer, ResourceType, Write
from azkube.sandbox.identity.managed import USER_ASSIGNED, enrol, settle_identity

_PER_POOL = (
    "For agent pool specific change, please use per agent pool operations: "
    "https://aka.ms/agent-pool-rest-api"
)


def _admin_credential(cloud: Cloud, cluster: Record, call: Call) -> Reply:
    if cluster.properties.get("disableLocalAccounts"):
        raise refusal(
            "BadRequest",
            "Getting static credential is not allowed because this cluster is set to disable "
            "local accounts.",
        )
    return _credential(cloud, cluster, call, admin=True)


def _user_credential(cloud: Cloud, cluster: Record, call: Call) -> Reply:
    return _credential(cloud, cluster, call, admin=False)


def _credential(cloud: Cloud, cluster: Record, call: Call, *, admin: bool) -> Reply:
    if not cluster.hidden.get("provisioned"):
        message = f"The control plane of managed cluster {cluster.id.name} is not provisioned yet."
        raise refusal("ControlPlaneNotFound", message)
    is_public = bool(call.query.get("server-fqdn"))
    if is_public and "fqdn" not in cluster.properties:
        raise refusal("BadRequest", f"Managed cluster {cluster.id.name} has no public FQDN.")
    text = nodes.kubeconfig(cloud, cluster, admin=admin, is_public=is_public)
    value = base64.b64encode(text.encode()).decode()
    name = "clusterAdmin" if admin else "clusterUser"
    return Reply(200, {"kubeconfigs": [{"name": name, "value": value}]})


class ManagedClusters(ResourceType):
    name = CLUSTERS
    patch = "tags"
    envelope = frozenset({"eTag"})
    create = Answer(201, "operation", 240, "Creating")
    update = Answer(200, "operation", 90, "Updating")
    delete = Answer(202, "both", 180)
    actions: ClassVar[Mapping[str, Action]] = {
        "POST listClusterAdminCredential": _admin_credential,
        "POST listClusterUserCredential": _user_credential,
        **CLUSTER_ACTIONS,
    }

    def build(self, cloud: Cloud, write: Write) -> None:
        pools = pools_of(cloud, write.old) if write.old else []
        check_idle(pools)
        if write.old:
            check_running(write.old)
        profiles = write.properties.get("agentPoolProfiles", [])
        build_profiles(cloud, write)
        properties = write.properties
        if write.old is None:
            _check_node_group(cloud, write)
            write.hidden["tenant"] = write.call.caller.tenant
        properties["currentKubernetesVersion"] = versions.control_plane_version(
            cloud,
            properties.setdefault("kubernetesVersion", versions.default_minor(cloud)),
            properties.get("currentKubernetesVersion"),
        )
        stored = {pool.id.name: pool.properties for pool in pools}
        write.hidden["pools"] = _changed_pools(cloud, write, profiles, stored)

    def answer(self, cloud: Cloud, write: Write, exists: bool) -> Answer:
        if write.old is None:
            return self.create
        key = "currentKubernetesVersion"
        if write.properties[key] != write.old.properties[key]:
            return replace(self.update, state="Upgrading", seconds=240)
        return self.update

    def written(self, cloud: Cloud, record: Record, old: Record | None) -> None:
        settle_identity(cloud, record, old)
        for name, properties in record.hidden.pop("pools").items():
            id = record.id.child("agentPools", name)
            before = cloud.state.get(id)
            state = state_of_change(properties, before.properties) if before else "Creating"
            state = "Updating" if state == "Scaling" else state
            pool = Record(id, {"properties": properties}, before.hidden if before else {})
            stamp(cloud, pool, state)
            cloud.state.save(pool)

    def finish(self, cloud: Cloud, record: Record, action: str) -> None:
        if action == "abort":
            _end_pool_changes(cloud, record, "Canceled")
            return
        for pool in pools_of(cloud, record):
            autoscale(pool.properties)
        nodes.sync(cloud, record)
        outbound.sync(cloud, record)
        record.hidden["provisioned"] = True
        _store_kubelet_identity(cloud, record)
        _end_pool_changes(cloud, record, "Succeeded")

    def state_after(self, action: str) -> str:
        return "Canceled" if action == "abort" else "Succeeded"

    def failed(self, cloud: Cloud, record: Record, action: str, error: Json) -> None:
        _end_pool_changes(cloud, record, "Failed")

    def check_busy(self, cloud: Cloud, record: Record, call: Call) -> None:
        if call.method != "DELETE":
            check_idle([record])

    def deleted(self, cloud: Cloud, record: Record) -> None:
        settle_identity(cloud, None, record)
        nodes.remove(cloud, record)

    def view(self, cloud: Cloud, record: Record, call: Call) -> Json:
        profiles = [{"name": pool.id.name, **pool.properties} for pool in pools_of(cloud, record)]
        properties = record.properties | {"agentPoolProfiles": profiles}
        if not record.hidden.get("provisioned"):
            properties.pop("identityProfile", None)
        return record.body | {
            "id": spelt(record.id),
            "type": "Microsoft.ContainerService/ManagedClusters",
            "properties": properties,
        }


def _check_node_group(cloud: Cloud, write: Write) -> None:
    group = write.properties["nodeResourceGroup"]
    id = Id.of(f"/subscriptions/{write.id.subscription}/resourceGroups/{group}")
    clusters = cloud.state.of_type(CLUSTERS, write.id.subscription)
    if cloud.state.get(id) or any(same(c.properties["nodeResourceGroup"], group) for c in clusters):
        message = f"The node resource group '{group}' already exists. AKS must create it."
        raise refusal("InvalidParameter", message)


def _changed_pools(cloud: Cloud, write: Write, profiles: list[Json], stored: Json) -> Json:
    """By name, the pools that the request names."""
    sent = {profile.get("name", ""): profile for profile in profiles}
    if len(sent) < len(profiles):
        raise refusal("InvalidParameter", "The names of the agent pools must be unique.")
    if write.old:
        _check_known_pools(sent, stored, write.properties)
    built = {
        name: built_pool(cloud, write.body, name, profile, stored.get(name))
        for name, profile in sent.items()
    }
    check_system_pool((stored | built).values())
    for pool in (stored | built).values():
        control_plane = write.properties["currentKubernetesVersion"]
        versions.check_skew(pool["currentOrchestratorVersion"], control_plane)
    for name, pool in built.items():
        if write.old is None and "enableAutoScaling" not in sent[name]:
            del pool["enableAutoScaling"]  # AKS shows it only after a later write.
    return built


def _check_known_pools(sent: Json, stored: Json, control_plane: Json) -> None:
    if sent.keys() - stored.keys():
        raise refusal(
            "BadRequest",
            "A new agent pool was introduced. Adding agent pools to an existing cluster is not "
            f"allowed through managed cluster operations. {_PER_POOL}",
        )
    wanted = {name: profile.get("orchestratorVersion") for name, profile in sent.items()}
    if not any(wanted.values()):
        return
    for name, version in wanted.items():
        own = stored[name]["orchestratorVersion"], stored[name]["currentOrchestratorVersion"]
        shared = control_plane["kubernetesVersion"], control_plane["currentKubernetesVersion"]
        if version not in (*own, *shared):
            raise refusal(
                "NotAllAgentPoolOrchestratorVersionSpecifiedAndUnchanged",
                "Using managed cluster api, all Agent pools' OrchestratorVersion must be all "
                "specified or all unspecified. If all specified, they must be stay unchanged or "
                f"the same with control plane. {_PER_POOL}",
            )


def _end_pool_changes(cloud: Cloud, cluster: Record, state: str) -> None:
    for pool in pools_of(cloud, cluster):
        if pool.operation is None and pool.provisioning_state != "Succeeded":
            stamp(cloud, pool, state)
            cloud.state.save(pool)


def _store_kubelet_identity(cloud: Cloud, cluster: Record) -> None:
    """The one that AKS makes in the node resource group, unless the request brought its own."""
    kubelet = dig(cluster.properties, "identityProfile.kubeletidentity")
    if kubelet is None or cloud.state.get(kubelet["resourceId"]):
        return
    named = Id.of(kubelet["resourceId"])
    if not same(named.group, cluster.properties["nodeResourceGroup"]):
        return
    properties = {
        "tenantId": cluster.hidden["tenant"],
        "principalId": kubelet["objectId"],
        "clientId": kubelet["clientId"],
    }
    body = {"location": cluster.location, "tags": {}, "properties": properties}
    identity = Record(named.sibling(USER_ASSIGNED, named.name), body)
    stamp(cloud, identity, "Succeeded")
    cloud.state.save(identity)
    enrol(cloud, kubelet["objectId"])
    cloud.state.put(access.CLIENTS, kubelet["clientId"], kubelet["objectId"])
