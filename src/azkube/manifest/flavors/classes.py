"""The default cluster as a ClusterClass and a Cluster that is only a topology."""

from azkube.manifest.flavors.default import (
    AZURE,
    CONTROL_PLANE,
    CORE,
    Json,
    documents,
    template,
)
from azkube.manifest.flavors.draft import Draft

_SPEC = "/spec/template/spec"


def clusterclass(draft: Draft) -> None:
    name, plane = draft.settings.name, draft.spec("KubeadmControlPlane")
    network = draft.spec("AzureCluster")
    values = {
        "resourceGroup": network.pop("resourceGroup"),
        "vnetName": draft.network["vnet"].pop("name"),
        "controlPlaneMachineType": draft.settings.control_plane_type,
        "workerMachineType": draft.settings.node_type,
    }
    del draft.network["subnets"][0]["securityGroup"]["name"]
    shared = {"kubeadmConfigSpec": plane["kubeadmConfigSpec"]}
    network_template, plane_template = documents(
        (AZURE, "AzureClusterTemplate", name, template(network)),
        (CONTROL_PLANE, "KubeadmControlPlaneTemplate", f"{name}-control-plane", template(shared)),
    )
    vms, configs = draft.of_kind("AzureMachineTemplate"), draft.of_kind("KubeadmConfigTemplate")
    groups = [each["metadata"]["name"].removeprefix(f"{name}-") for each in configs]
    blueprint = {
        "infrastructure": _uses(network_template) | {"naming": {"template": "{{ .cluster.name }}"}},
        "controlPlane": _uses(plane_template) | {"machineInfrastructure": _uses(vms[0])},
        "workers": {
            "machineDeployments": [
                {"class": group, "bootstrap": _uses(config), "infrastructure": _uses(vm)}
                for group, config, vm in zip(groups, configs, vms[1:], strict=True)
            ]
        },
        "variables": [
            {"name": each, "required": True, "schema": {"openAPIV3Schema": {"type": "string"}}}
            for each in values
        ],
        "patches": _patches(network_template, plane_template, vms[0], configs[0], groups),
    }
    topology = {
        "classRef": {"name": name},
        "version": plane["version"],
        "controlPlane": {"replicas": plane["replicas"]},
        "workers": {
            "machineDeployments": [
                {"class": group, "name": group, "replicas": draft.settings.node_count}
                for group in groups
            ]
        },
        "variables": [{"name": each, "value": value} for each, value in values.items()],
    }
    cluster = {"clusterNetwork": draft.spec("Cluster")["clusterNetwork"], "topology": topology}
    draft.objects[:] = [
        *documents((CORE, "Cluster", name, cluster), (CORE, "ClusterClass", name, blueprint)),
        *draft.of_kind("AzureClusterIdentity"),
        *(network_template, plane_template, *vms, *configs),
    ]


def _uses(obj: Json) -> Json:
    return {"templateRef": _type_of(obj) | {"name": obj["metadata"]["name"]}}


def _type_of(obj: Json) -> Json:
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"]}


def _patches(network: Json, plane: Json, vm: Json, config: Json, groups: list[str]) -> list[Json]:
    whole, planes = {"infrastructureCluster": True}, {"controlPlane": True}
    workers = {"machineDeploymentClass": {"names": groups}}
    # A topology copies each machine template under a new name, and azure.json's Secret follows it.
    secret = "files/0/contentFrom/secret/name"
    of_plane = "{{ .builtin.controlPlane.machineTemplate.infrastructureRef.name }}-azure-json"
    of_workers = "{{ .builtin.machineDeployment.infrastructureRef.name }}-azure-json"
    return [
        _patch("resourceGroup", network, whole, "resourceGroup"),
        _patch("vnetName", network, whole, "networkSpec/vnet/name"),
        _patch("controlPlaneMachineType", vm, planes, "vmSize"),
        _patch("workerMachineType", vm, workers, "vmSize"),
        _patch("controlPlaneAzureJson", plane, planes, f"kubeadmConfigSpec/{secret}", of_plane),
        _patch("workerAzureJson", config, workers, secret, of_workers),
    ]


def _patch(name: str, obj: Json, where: Json, path: str, text: str = "") -> Json:
    """Sets one field to a Go template's text, or else to the variable of the patch's name."""
    source = {"template": text} if text else {"variable": name}
    definition = {
        "selector": _type_of(obj) | {"matchResources": where},
        "jsonPatches": [{"op": "add", "path": f"{_SPEC}/{path}", "valueFrom": source}],
    }
    return {"name": name, "definitions": [definition]}
