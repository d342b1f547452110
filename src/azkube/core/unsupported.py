"""The fields and edits of Cluster API kinds that azkube refuses rather than ignores. Pure."""

import json
from collections.abc import Iterator

from azkube.api.base import Object
from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.helm import HelmChartProxy, HelmReleaseProxy
from azkube.api.kubeadm import KubeadmConfig, KubeadmConfigSpec, KubeadmConfigTemplate
from azkube.api.kubernetes import Secret
from azkube.api.labels import IN_USE
from azkube.api.machine import Machine
from azkube.api.machine_deployment import MachineDeployment, MachineSet
from azkube.api.machine_pool import MachinePool
from azkube.api.refusal import Refusal
from azkube.core.contract import Provided

_WORKER_FIELDS = [
    Refusal("spec.template.spec.providerID", "each machine gets an id of its own", "remove it"),
]
_FIELDS = {
    MachineDeployment.KIND: _WORKER_FIELDS,
    MachineSet.KIND: _WORKER_FIELDS,
    MachinePool.KIND: [
        *_WORKER_FIELDS,
        Refusal(
            "spec.template.spec.taints",
            "as in Cluster API, a MachinePool does not pass taints on to its nodes",
            "set them in the kubeadm config, under nodeRegistration.taints",
        ),
        Refusal(
            "spec.template.spec.failureDomain",
            "a pool's zones are those of the whole scale set",
            "list it under spec.failureDomains",
        ),
    ],
    "MachineHealthCheck": [
        Refusal(
            "spec.remediation.templateRef",
            "azkube runs no outside remediation controller",
            "remove it, and an unhealthy machine is replaced",
        ),
    ],
    "ClusterResourceSetBinding": [
        Refusal("spec", "azkube makes these itself", "remove it, and keep the ClusterResourceSet"),
    ],
}
_FIXED_ONCE_SET = {
    "MachineHealthCheck": ("spec.clusterName",),
    Cluster.KIND: ("spec.infrastructureRef", "spec.controlPlaneRef", "spec.controlPlaneEndpoint"),
    MachineDeployment.KIND: ("spec.clusterName",),
    MachineSet.KIND: ("spec.clusterName",),
    MachinePool.KIND: ("spec.clusterName", "spec.template.spec.infrastructureRef"),
    Machine.KIND: ("spec.clusterName", "spec.infrastructureRef", "spec.bootstrap.configRef"),
    HelmChartProxy.KIND: ("spec.releaseName", "spec.namespace"),
    "ClusterResourceSet": ("spec.strategy", "spec.clusterSelector"),
}
_OF_ADDONS = (*_FIXED_ONCE_SET[HelmChartProxy.KIND], *_FIXED_ONCE_SET["ClusterResourceSet"])
_KUBEADM = "spec.kubeadmConfigSpec.clusterConfiguration"
_FIXED_ONCE_BOOTED = {
    KubeadmControlPlane.KIND: (
        f"{_KUBEADM}.controlPlaneEndpoint",
        f"{_KUBEADM}.certificatesDir",
        f"{_KUBEADM}.caCertificateValidityPeriodDays",
    ),
    Cluster.KIND: ("spec.clusterNetwork",),
    Machine.KIND: ("spec.version", "spec.failureDomain"),
}


def refused_fields(obj: Object) -> list[Refusal]:
    found = Provided(obj.to_json())
    refused = [each for each in _FIELDS.get(obj.KIND, []) if found.at(*each.path.split("."))]
    match obj:
        case KubeadmControlPlane():
            spec = obj.spec.kubeadm_config_spec
            refused += _of_kubeadm("spec.kubeadmConfigSpec", spec, obj.spec.version)
        case KubeadmConfigTemplate():
            refused += _of_kubeadm("spec.template.spec", obj.spec.template.spec)
        case KubeadmConfig():
            refused += _of_kubeadm("spec", obj.spec)
        case HelmChartProxy():
            refused += _of_chart(obj)
        case HelmReleaseProxy():
            refused.append(Refusal("spec", "azkube makes these itself", "write a HelmChartProxy"))
    return refused


def refused_edits(old: Object, new: Object) -> list[Refusal]:
    """`new` is as it would be stored, with what controllers wrote."""
    before, after = Provided(old.to_json()), Provided(new.to_json())
    refused = [
        _changed(path, was, now)
        for path in _FIXED_ONCE_SET.get(old.KIND, ())
        if (was := before.at(*path.split("."))) and was != (now := after.at(*path.split(".")))
    ]
    if isinstance(old, HelmChartProxy) and isinstance(new, HelmChartProxy):
        from azkube.core.chart_values import release_of

        was, now = release_of(old).name, release_of(new).name
        if was != now and not old.spec.release_name:
            refused.append(_changed("spec.releaseName", was, now))
    if bool(before.at("spec", "topology")) != bool(after.at("spec", "topology")):
        cause = "a cluster cannot take on a topology, or give one up"
        refused.append(Refusal("spec.topology", cause, "undo the edit, or create a new cluster"))
    if isinstance(old, Secret) and IN_USE in old.metadata.annotations:
        cause = "a cluster has been given this key pair, and would not trust another"
        refused += [
            Refusal(
                f"data.{key}", cause, "undo the edit, or delete the cluster and create it again"
            )
            for key in ("tls.crt", "tls.key")
            if before.at("data", key) != after.at("data", key)
        ]
    # A Cluster's first machine is given its bootstrap data as soon as there is a network.
    milestones = ("infrastructureProvisioned", "bootstrapDataSecretCreated", "dataSecretCreated")
    if any(before.has_reached(each) for each in (*milestones, "controlPlaneInitialized")):
        external = f"{_KUBEADM}.etcd.external"
        if bool(before.at(*external.split("."))) != bool(after.at(*external.split("."))):
            cause = "a running cluster cannot change between its own etcd and an external one"
            refused.append(Refusal(external, cause, "undo the edit, or create a new cluster"))
        refused += [
            _changed(path, was, now)
            for path in _FIXED_ONCE_BOOTED.get(old.KIND, ())
            if (was := before.at(*path.split("."))) != (now := after.at(*path.split(".")))
        ]
        is_pooled = any(each.kind == MachinePool.KIND for each in old.metadata.owner_references)
        is_read_once = isinstance(old, KubeadmConfig) and not is_pooled
        if is_read_once and before.at("spec") != after.at("spec"):
            cause = "its machine has been given its bootstrap data, which it reads only once"
            refused.append(Refusal("spec", cause, "undo the edit, or add a new Machine"))
    return refused


def _changed(path: str, was: object, now: object) -> Refusal:
    if isinstance(was, dict) and isinstance(now, dict):
        differing = [key for key in was | now if was.get(key) != now.get(key)]
        if len(differing) == 1:
            return _changed(f"{path}.{differing[0]}", was.get(differing[0]), now.get(differing[0]))
    cause = f"it cannot change, and would go from {_shown(was)} to {_shown(now)}"
    if path.startswith(_OF_ADDONS):
        return Refusal(path, cause, "undo the edit, or give the object a new name as well")
    return Refusal(path, cause, "undo the edit, or delete the cluster and create it again")


def _shown(value: object) -> str:
    return json.dumps(value) if value else "nothing"


def _of_kubeadm(path: str, spec: KubeadmConfigSpec, version: str | None = None) -> list[Refusal]:
    from azkube.core.bootstrap.unsupported import unsupported

    return [
        Refusal("spec.version" if e.field == "version" else f"{path}.{e.field}", e.cause, e.fix)
        for e in unsupported(spec, version)
    ]


def _of_chart(chart: HelmChartProxy) -> Iterator[Refusal]:
    from azkube.core.chart_values import release_of
    from azkube.workload.helm_arguments import problems

    if chart.spec.credentials and not chart.spec.repo_url.startswith("oci://"):
        cause = "as in Cluster API, they are a login to an OCI registry, and repoURL names none"
        yield Refusal("spec.credentials", cause, "use an oci:// repoURL, or remove them")
    for error in problems(release_of(chart)):
        yield Refusal(error.field, error.cause, error.fix)
