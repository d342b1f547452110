"""The manager's flags, its listeners on a state file, and which shards exclude each other."""

import socket

import pytest

from azkube.manager.shard import Shard
from tests.support.manager import log_of, running_manager
from tests.support.operator import fetch, metric
from tests.support.scenarios import wait_until


def test_on_a_state_file_it_listens_only_on_request(azkube):
    with running_manager(azkube) as manager:
        assert "http://" not in log_of(manager)
    flags = ("--probes-address", "127.0.0.1:0", "--metrics-address", "127.0.0.1:0")
    with running_manager(azkube, *flags) as manager:
        wait_until(lambda: metric(manager, "azkube_leader") == 1)
        assert fetch(manager, "probes", "/readyz") == "ok\n"


def test_a_port_in_use_is_named(azkube):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        refused = azkube("manager", "--metrics-address", address, status=1)
    assert f"cannot serve metrics on {address}" in refused.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--watch-filter blue", "--watch-filter needs --kubeconfig"),
        ("--install", "--install needs --kubeconfig"),
        ("--kubeconfig k --in-cluster", "excludes --kubeconfig"),
        ("--kubeconfig k --lease-duration 1s", "from 3s to 1h"),
        ("--kubeconfig k --watch-filter a/b", "not the value of a label"),
        ("--kubeconfig k --webhook-url http://localhost", "not an address"),
        ("--metrics-address 8080", "not an address"),
        ("--probes-address :70000", "not an address"),
    ],
)
def test_a_flag_that_cannot_be_honoured_is_refused(azkube, words, said):
    assert said in azkube.run("manager", "--sandbox", *words.split(), status=2).stderr


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [
        (Shard(), Shard("a"), True),
        (Shard("a"), Shard(watch_filter="blue"), True),
        (Shard("a"), Shard("b"), False),
        (Shard("a", "blue"), Shard("a", "green"), False),
        (Shard(half="core"), Shard(half="provider"), False),
        (Shard(half="core"), Shard(), True),
    ],
)
def test_shards_that_could_share_a_cluster_overlap(one, other, overlap):
    assert one.overlaps(other) is other.overlaps(one) is overlap
    assert one.lease_name != other.lease_name
    assert Shard.of({"metadata": {"annotations": one.annotations}}) == one
