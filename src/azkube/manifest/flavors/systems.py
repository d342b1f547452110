"""Flavors that differ from the default in their operating system."""

from azkube.manifest.flavors.default import deployment, documents, machine, worker_bootstrap
from azkube.manifest.flavors.draft import Draft, arguments
from azkube.manifest.flavors.pools import pool
from azkube.manifest.flavors.settings import Variable

FLATCAR = Variable("FLATCAR_VERSION", "a release of Flatcar", r"\d+\.\d+\.\d+|latest", "4230.2.1")
_NODE_NAME = "@@HOSTNAME@@"
# Ignition has no templates, so a machine asks Azure for its name as it boots.
_FILL_IN_NAME = (
    "name=$(curl -fsS --retry 10 --noproxy '*' -H Metadata:true "
    "'http://169.254.169.254/metadata/instance/compute/name?api-version=2021-02-01&format=text')"
    f' && sed -i "s/{_NODE_NAME}/$name/g" /etc/kubeadm.yml'
)
# Kubernetes comes as a system extension. An update would restart a node that nobody has drained.
_ADDITIONAL = """\
systemd:
  units:
  - name: update-engine.service
    mask: true
  - name: locksmithd.service
    mask: true
  - name: kubeadm.service
    dropins:
    - name: 10-order.conf
      contents: |
        [Unit]
        After=oem-cloudinit.service containerd.service
storage:
  links:
  - path: /etc/extensions/kubernetes.raw
    target: /opt/extensions/kubernetes/{file}
  files:
  - path: /opt/extensions/kubernetes/{file}
    mode: 0644
    contents:
      remote:
        url: https://extensions.flatcar.org/extensions/{file}
"""
# As in CAPZ's own template, where it works around Ignition not finding the data disk.
_ETCD_DISK = """\
  disks:
  - device: {device}
    partitions:
    - number: 1
"""
_NO_SCANS = (
    'powershell -Command "Add-MpPreference -ExclusionProcess '
    'C:/opt/cni/bin/calico.exe,C:/opt/cni/bin/calico-ipam.exe"'
)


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
    bootstrap["postKubeadmCommands"] = ["nssm set kubelet start SERVICE_AUTO_START", _NO_SCANS]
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
            "marketplace": {
                "publisher": "kinvolk",
                "offer": "flatcar-container-linux-corevm-amd64",
                "sku": "stable-gen2",
                "version": draft.settings.optional(FLATCAR) or "latest",
            }
        }
    for registration in draft.registrations:
        registration["name"] = _NODE_NAME
    plane = draft.kubeadm_configs[0]
    common = _ADDITIONAL.format(file=f"kubernetes-{draft.settings.version}-x86-64.raw")
    disk = _ETCD_DISK.format(device=plane["diskSetup"]["filesystems"][0]["device"])
    for config in draft.kubeadm_configs:
        additional = common + disk if config is plane else common
        config["format"] = "ignition"
        config["ignition"] = {"containerLinuxConfig": {"additionalConfig": additional}}
        config["preKubeadmCommands"] = [_FILL_IN_NAME]
    # Ignition formats the whole disk, and mounts it by its bare label.
    del plane["diskSetup"]["partitions"]
    plane["mounts"] = [[label.removeprefix("LABEL="), path] for label, path in plane["mounts"]]
