"""Flavors that differ from the default in their operating system."""

from azkube.manifest.flavors.default import deployment, documents, machine, worker_bootstrap
from azkube.manifest.flavors.draft import Draft, arguments
from azkube.manifest.flavors.pools import pool
from azkube.manifest.flavors.settings import Variable

FLATCAR = Variable("FLATCAR_VERSION", "a release of Flatcar", r"\d+\.\d+\.\d+|latest", "4230.2.1")
_FLATCAR_GALLERY = "flatcar4capi-742ef0cb-dcaa-4ecb-9cb0-bfd2e43dccc0"
_NODE_NAME = "@@HOSTNAME@@"
# Ignition has no templates, so a machine asks Azure for its name as it boots.
_FILL_IN_NAME = (
    "name=$(curl -fsS --retry 10 --noproxy '*' -H Metadata:true "
    "'http://169.254.169.254/metadata/instance/compute/name?api-version=2021-02-01&format=text')"
    f' && sed -i "s/{_NODE_NAME}/$name/g" /etc/kubeadm.yml'
)
_AFTER_CONTAINERD = """\
systemd:
  units:
  - name: kubeadm.service
    dropins:
    - name: 10-order.conf
      contents: |
        [Unit]
        After=oem-cloudinit.service containerd.service
"""


def windows(draft: Draft) -> None:
    settings, in_pool = draft.settings, bool(draft.of_kind("MachinePool"))
    name = f"{settings.name}-{'mp' if in_pool else 'md'}-win"
    vm = machine(settings, settings.node_type)
    vm["osDisk"]["osType"] = "Windows"
    if in_pool and "spotVMOptions" in draft.workers[0]:
        vm["spotVMOptions"] = dict(draft.workers[0]["spotVMOptions"])
    bootstrap = worker_bootstrap(name)
    bootstrap["files"][0]["path"] = "c:/k/azure.json"
    registration = bootstrap["joinConfiguration"]["nodeRegistration"]
    registration["criSocket"] = "npipe:////./pipe/containerd-containerd"
    registration["kubeletExtraArgs"] += arguments(
        {"windows-priorityclass": "ABOVE_NORMAL_PRIORITY_CLASS"}
    )
    # The image's kubelet service does not start by itself after a reboot.
    bootstrap["postKubeadmCommands"] = ["nssm set kubelet start SERVICE_AUTO_START"]
    if settings.ssh_key:
        keys = [settings.ssh_key]
        bootstrap["users"] = [
            {"name": "capi", "groups": "Administrators", "sshAuthorizedKeys": keys}
        ]
    group = pool if in_pool else deployment
    draft.objects.extend(documents(*group(settings, name, vm, bootstrap)))


def flatcar(draft: Draft) -> None:
    for vm in draft.machines:
        vm["image"] = {
            "computeGallery": {
                "gallery": _FLATCAR_GALLERY,
                "name": f"flatcar-stable-amd64-capi-{draft.settings.version}",
                "version": draft.settings.optional(FLATCAR) or "latest",
            }
        }
    for registration in draft.registrations:
        registration["name"] = _NODE_NAME
    for config in draft.kubeadm_configs:
        config["format"] = "ignition"
        config["ignition"] = {"containerLinuxConfig": {"additionalConfig": _AFTER_CONTAINERD}}
        config["preKubeadmCommands"] = [_FILL_IN_NAME]
    # Ignition formats the whole disk, and mounts it by its bare label.
    plane = draft.kubeadm_configs[0]
    del plane["diskSetup"]["partitions"]
    plane["mounts"] = [[label.removeprefix("LABEL="), path] for label, path in plane["mounts"]]
