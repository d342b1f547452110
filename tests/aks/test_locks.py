"""No deletion of an AKS cluster or pool begins while a management lock would stop it half-way."""

from tests.cli.test_aso import VARIABLES
from tests.support.azkube import azkube
from tests.support.scenarios import SUBSCRIPTION, of_type
from tests.support.shared import shared
from tests.support.yamls import dump_all

__all__ = ["azkube"]

LOCK = "/providers/Microsoft.Authorization/locks/keep"


def refused(azkube, scope, *arguments, by=None, **options):
    azkube.arm.put(scope + LOCK, {"properties": {"level": "CanNotDelete"}})
    writes = azkube.writes()
    errors = (by or azkube)("delete", *arguments, "--yes", status=1, **options).stderr
    assert scope + LOCK in errors
    assert azkube.writes() == writes
    azkube.arm.delete(scope + LOCK)


def is_whole(azkube):
    stored = azkube.items("clusters") + azkube.items("machinepools")
    return not any("deletionTimestamp" in each["metadata"] for each in stored)


def test_a_lock_on_the_cluster_or_in_its_node_group_stops_every_way_of_deleting(aks):
    (cluster,), nodes = of_type(aks, "managedClusters"), of_type(aks, "virtualMachineScaleSets")[0]
    name, pool = aks.items("clusters")[0]["metadata"]["name"], aks.items("machinepools")[-1]
    refused(aks, cluster, name)
    refused(aks, nodes, name)
    by_tags = ("--by-tags", "--subscription", SUBSCRIPTION.split("/")[-1])
    refused(aks, nodes, name, *by_tags, by=aks.other_home())
    refused(aks, cluster, "-f", "-", input=dump_all([pool]))
    assert is_whole(aks)


def test_a_lock_stops_the_deletion_of_the_aso_kinds(azkube):
    text = shared("upstream", "templates", "cluster-template-aks-aso.yaml").read_text()
    azkube("apply", "-f", "-", "--yes", "--timeout", "60s", input=text, env=VARIABLES)
    refused(azkube, of_type(azkube, "managedClusters")[0], "reef")
    assert is_whole(azkube)
