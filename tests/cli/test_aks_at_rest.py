"""An AKS cluster that is stopped, or whose pool was left behind on a retired version."""

from tests.support import kubenet
from tests.support.azkube import azkube  # noqa: F401

PATIENT = ("--yes", "--timeout", "60s")


def test_a_pool_left_behind_is_led_to_its_control_plane_and_a_stop_is_told(azkube):  # noqa: F811
    arm, name = azkube.arm, kubenet.NAME
    id, _ = kubenet.build(arm, kubernetesVersion="1.33")
    newer = kubenet.aks(arm, "GET", id)[2]
    (address,) = newer["properties"]["networkProfile"]["loadBalancerProfile"][
        "effectiveOutboundIPs"
    ]
    assert arm.get(address["id"])["properties"]["ipAddress"]
    newer["properties"]["kubernetesVersion"] = "1.34.3"
    kubenet.finish(arm, kubenet.aks(arm, "PUT", id, newer))
    azkube.sandbox.configure({"retiredVersions": {"1.33": True}})
    importing, scaling = ("import", "-g", kubenet.GROUP, "-n", name), ("scale", name, *PATIENT)
    done = azkube("apply", "--adopt", "-f", "-", *PATIENT, input=azkube(*importing).stdout)
    assert "azkube get machinepools" in done.stderr
    told = azkube(*scaling, "--replicas", 3).stderr
    assert f"azkube upgrade {name} --sandbox --to 1.34.3`" in told

    kubenet.finish(arm, kubenet.aks(arm, "POST", f"{id}/stop"))
    assert "is stopped" in azkube(*importing).stderr
    assert "is stopped" in azkube(*scaling, "--replicas", 4, status=1).stderr
