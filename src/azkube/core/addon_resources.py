"""The Kubernetes objects that default add-ons need, and that none of their charts has."""

from azkube.api.base import Json

KUBE_PROXY_IMAGE = "docker.io/sigwindowstools/kube-proxy:{}-calico-hostprocess"


def storage_class() -> Json:
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {
            "name": "managed-csi",
            "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
        },
        "provisioner": "disk.csi.azure.com",
        # Every VM size can attach this kind of disk.
        "parameters": {"skuName": "StandardSSD_LRS"},
        "reclaimPolicy": "Delete",
        "allowVolumeExpansion": True,
        # A disk belongs to one zone, so it is made only once the pod's zone is known.
        "volumeBindingMode": "WaitForFirstConsumer",
    }


def kube_proxy_image(version: str) -> str:
    return KUBE_PROXY_IMAGE.format("v" + version.removeprefix("v").replace("+", "_"))


def windows_kube_proxy(version: str) -> Json:
    """kubeadm's own kube-proxy is for Linux only. This one shares its account and settings."""
    name, folder = "kube-proxy-windows", "$env:CONTAINER_SANDBOX_MOUNT_POINT/kube-proxy/"
    fields = {"NODE_NAME": "spec.nodeName", "POD_IP": "status.podIP"}
    container = {
        "name": "kube-proxy",
        "image": kube_proxy_image(version),
        "args": [f"{folder}start.ps1"],
        "workingDir": folder,
        "env": [
            {"name": variable, "valueFrom": {"fieldRef": {"fieldPath": path}}}
            for variable, path in fields.items()
        ],
        "volumeMounts": [{"name": "kube-proxy", "mountPath": "/var/lib/kube-proxy"}],
    }
    pod = {
        "serviceAccountName": "kube-proxy",
        "priorityClassName": "system-node-critical",
        "hostNetwork": True,
        "securityContext": {
            "windowsOptions": {"hostProcess": True, "runAsUserName": "NT AUTHORITY\\system"}
        },
        "nodeSelector": {"kubernetes.io/os": "windows"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [{"name": "kube-proxy", "configMap": {"name": "kube-proxy"}}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": "kube-system"},
        "spec": {
            "selector": {"matchLabels": {"k8s-app": name}},
            "template": {"metadata": {"labels": {"k8s-app": name}}, "spec": pod},
        },
    }
