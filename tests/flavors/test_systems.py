"""Windows and Flatcar workers, as VMs and scale sets, through their life in one cluster."""

import copy
import json

import pytest

from tests.support.scenarios import is_ready, nodes, of_type
from tests.support.wiretap import wiretapped
from tests.support.yamls import dump_all, load_all

GALLERY = "/CommunityGalleries/ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019/Images"
FLATCAR = {"publisher": "kinvolk", "offer": "flatcar-container-linux-corevm-amd64"}
SMALL = ("--control-plane-machine-count", "1", "--node-machine-count", "1")
VERSION = ("--kubernetes-version", "v1.34.1")


def generated(azkube, *arguments):
    return load_all(azkube("generate", "demo", *SMALL, *VERSION, *arguments).stdout)


def find(objects, kind, ending):
    (found,) = [o for o in objects if o["kind"] == kind and o["metadata"]["name"].endswith(ending)]
    return found


def mixed_cluster(azkube):
    """A Flatcar pool, a Windows pool and a Windows deployment."""
    objects = generated(azkube, "--flavor", "machinepool", "--windows")
    with_vms = generated(azkube, "--windows")
    objects += [copy.deepcopy(o) for o in with_vms if o["metadata"]["name"] == "demo-md-win"]
    image = {"marketplace": FLATCAR | {"sku": "stable-gen2", "version": "latest"}}
    find(objects, "AzureMachinePool", "mp-0")["spec"]["template"]["image"] = image
    config = find(objects, "KubeadmConfig", "mp-0")["spec"]
    config["format"] = "ignition"
    config["joinConfiguration"]["nodeRegistration"]["name"] = "@@HOSTNAME@@"
    return objects


@pytest.mark.long
@pytest.mark.thorough
def test_workers_join_change_and_never_show_a_password(azkube, programs):
    def apply(status=0):
        arguments = ("apply", "-f", "-", "--yes", "--timeout", "120s")
        result = azkube(*arguments, input=dump_all(objects), status=status)
        return result.stdout + result.stderr

    def windows_vms():
        return [id for id in of_type(azkube, "virtualMachines") if "/demo-md-w-" in id]

    with wiretapped(azkube) as writes:
        objects = mixed_cluster(azkube)
        shown = apply()
        joined = {node["metadata"]["name"]: node for node in nodes(azkube, programs)}
        (vm,) = windows_vms()
        systems = {n: node["metadata"]["labels"]["kubernetes.io/os"] for n, node in joined.items()}
        assert systems[vm.rpartition("/")[2]] == systems["win-p-win000000"] == "windows"
        assert systems["demo-mp-0000000"] == "linux"
        assert all(map(is_ready, joined.values()))
        image = azkube.arm.get(vm)["properties"]["storageProfile"]["imageReference"]
        expected = f"{GALLERY}/capi-win-2022-containerd/Versions/1.34.1"
        assert image["communityGalleryImageId"] == expected
        machine = next(m for m in azkube.items("machines") if "md-win" in m["metadata"]["name"])
        assert "Cloudbase-Init" in azkube("logs", machine["metadata"]["name"]).stdout

        def passwords():
            bodies = [write[3].get("properties", {}) for write in writes() if write[3]]
            profiles = [b.get("virtualMachineProfile", b).get("osProfile", {}) for b in bodies]
            return [each["adminPassword"] for each in profiles if "adminPassword" in each]

        assert len(set(passwords())) == 2
        find(objects, "AzureCluster", "demo")["spec"]["additionalTags"] = {"team": "a"}
        shown += apply()
        assert azkube.arm.get(vm)["tags"]["team"] == "a"
        assert len(passwords()) == 2

        release = {"annotations": {"windowsServerVersion": "windows-2019"}}
        template = find(objects, "AzureMachineTemplate", "md-win")["spec"]["template"]
        template["metadata"] = release
        pool = find(objects, "AzureMachinePool", "mp-win")
        pool["metadata"] |= release
        shown += apply()
        (new,) = windows_vms()
        assert new != vm
        assert "capi-win-2019" in json.dumps(azkube.arm.get(new))
        names = [node["metadata"]["name"] for node in nodes(azkube, programs)]
        assert [name for name in names if name.startswith("win-")] == ["win-p-win000001"]

        pool["spec"]["template"]["osDisk"]["osType"] = "Linux"
        assert "keeps the operating system" in apply(status=1)

        stored = b"".join(f.read_bytes() for f in azkube.home.glob("sandbox.db*"))
        assert b"demo-md-win" in stored
        assert not [each for each in passwords() if each in shown or each.encode() in stored]
