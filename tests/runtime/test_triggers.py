"""Whom a change wakes."""

from azkube.runtime.cache import Change
from azkube.runtime.objects import Listing, SpecsOf
from azkube.runtime.triggers import Triggers
from azkube.store.protocol import Key


def test_a_clusters_counters_wake_none_of_its_readers_but_its_flags_do():
    cluster, reader = Key("Cluster", "default", "demo"), Key("Machine", "default", "one")
    triggers = Triggers()
    triggers.note(reader, cluster)
    old = {"kind": "Cluster", "metadata": {"namespace": "default", "name": "demo"}}

    def woken(**status):
        return triggers.concerned(Change(cluster, old, old | {"status": status}, cluster))

    assert woken(workers={"replicas": 2}) == set()
    assert woken(initialization={"infrastructureProvisioned": True}) == {reader}


def test_a_reader_of_specs_is_woken_by_no_status_or_annotation():
    pool = Key("MachinePool", "default", "one")
    by_list, by_name = Key("AzureCluster", "default", "a"), Key("AzureCluster", "default", "b")
    triggers = Triggers()
    triggers.note(by_list, SpecsOf(Listing("MachinePool", "default", None)))
    triggers.note(by_name, SpecsOf(pool))

    def body(status=None, **metadata):
        metadata = {"namespace": "default", "name": "one", "generation": 1} | metadata
        return {"kind": "MachinePool", "metadata": metadata, "status": status or {}}

    def woken(old, new):
        return triggers.concerned(Change(pool, old, new, pool))

    assert woken(body(), body({"ready": True}, annotations={"a": "b"})) == set()
    for new in (body(generation=2), body(labels={"a": "b"}), body(deletionTimestamp="now"), None):
        assert woken(body(), new) == {by_list, by_name}
    assert woken(None, body()) == {by_list, by_name}
