"""Flavors that differ from the default in their machines and disks."""

from azkube.manifest.flavors.draft import Draft
from azkube.manifest.flavors.settings import Variable

IMAGE = Variable(
    "AZURE_IMAGE_ID",
    "the id of a node image of your own",
    r"/(subscriptions|CommunityGalleries|SharedGalleries)/\S+/images/\S+",
    "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Compute"
    "/galleries/GALLERY/images/NAME/versions/1.0.0",
)
ZONE = Variable("AZURE_ZONE", "an availability zone", "[1-9]", "1")
EDGE_ZONE = Variable(
    "AZURE_EXTENDEDLOCATION_NAME", "the name of an edge zone", "[a-z0-9]+", "losangeles"
)
ENCRYPTION_SET = Variable.for_id(
    "AZURE_DISK_ENCRYPTION_SET_ID", "a disk encryption set", "Microsoft.Compute/diskEncryptionSets"
)
RESERVATION = Variable.for_id(
    "AZURE_CAPACITY_RESERVATION_GROUP_ID",
    "a capacity reservation group",
    "Microsoft.Compute/capacityReservationGroups",
)
_PREMIUM = {"storageAccountType": "Premium_LRS"}
_ULTRA_DISK = "/dev/disk/azure/scsi1/lun0"


def ephemeral(draft: Draft) -> None:
    # 50 GB is the cache of the default size, and too little for a Windows image.
    local = {"diskSizeGB": 50, "cachingType": "ReadOnly", "diffDiskSettings": {"option": "Local"}}
    for vm in draft.machines:
        if vm["osDisk"]["osType"] == "Linux":
            vm["osDisk"] |= local


def ultra_disks(draft: Draft) -> None:
    # In a region with zones, only a machine in one of them can have an ultra disk.
    _put_workers_in(draft, draft.settings.optional(ZONE) or "1")
    disk = {"nameSuffix": "ultradisk", "lun": 0, "diskSizeGB": 64, "cachingType": "None"}
    draft.workers[0] |= {
        "additionalCapabilities": {"ultraSSDEnabled": True},
        "dataDisks": [disk | {"managedDisk": {"storageAccountType": "UltraSSD_LRS"}}],
    }
    draft.kubeadm_configs[1] |= {
        "diskSetup": {
            "filesystems": [{"device": _ULTRA_DISK, "filesystem": "ext4", "label": "ultra_disk"}]
        },
        "mounts": [["LABEL=ultra_disk", "/var/lib/ultradisk"]],
    }


def encryption(draft: Draft) -> None:
    own_key = draft.settings.optional(ENCRYPTION_SET)
    for vm in draft.machines:
        vm["securityProfile"] = {"encryptionAtHost": True}
        for disk in (vm["osDisk"], *vm.get("dataDisks", ())) if own_key else ():
            disk["managedDisk"] = _PREMIUM | {"diskEncryptionSet": {"id": own_key}}


def trusted_launch(draft: Draft) -> None:
    _measured_boot(draft, "TrustedLaunch")


def confidential(draft: Draft) -> None:
    _measured_boot(draft, "ConfidentialVM")
    for vm in draft.machines:
        encrypted = {"securityEncryptionType": "DiskWithVMGuestState"}
        vm["osDisk"]["managedDisk"] = _PREMIUM | {"securityProfile": encrypted}


def gpu(draft: Draft) -> None:
    # The node image has no driver. The operator builds one, and offers the GPUs to pods.
    chart = {
        "clusterSelector": draft.selector(),
        "repoURL": "https://helm.ngc.nvidia.com/nvidia",
        "chartName": "gpu-operator",
        "version": "v25.3.4",
        "releaseName": "gpu-operator",
        "namespace": "gpu-operator",
    }
    draft.add("addons.cluster.x-k8s.io/v1alpha1", "HelmChartProxy", "gpu-operator", spec=chart)


def edge_zone(draft: Draft) -> None:
    name = draft.settings.required(EDGE_ZONE).lower()
    draft.spec("AzureCluster")["extendedLocation"] = {"type": "EdgeZone", "name": name}
    _own_image(draft)


def capacity_reservation(draft: Draft) -> None:
    draft.workers[0]["capacityReservationGroupID"] = draft.settings.required(RESERVATION)
    if zone := draft.settings.optional(ZONE):
        _put_workers_in(draft, zone)


def _put_workers_in(draft: Draft, zone: str) -> None:
    draft.spec("MachineDeployment")["template"]["spec"]["failureDomain"] = zone


def _measured_boot(draft: Draft, kind: str) -> None:
    _own_image(draft)
    for vm in draft.machines:
        uefi = {"secureBootEnabled": True, "vTpmEnabled": True}
        vm["securityProfile"] = {"securityType": kind, "uefiSettings": uefi}


def _own_image(draft: Draft) -> None:
    """The published node images are of generation 1, and are in no edge zone."""
    for vm in draft.machines:
        vm["image"] = {"id": draft.settings.required(IMAGE)}
