"""R09: whoever adds an instance to a pool, and whenever, it joins."""

import time
from datetime import UTC, datetime

import pytest

from tests.support.manager import running_manager
from tests.support.pool_cluster import PoolCluster, pool_of, resized
from tests.support.scenarios import wait_until
from tests.support.wiretap import wiretapped


def slowly_until(holds):
    wait_until(lambda: holds() or time.sleep(0.2))


def data_in(body):
    return body["properties"]["virtualMachineProfile"]["osProfile"]["customData"]


@pytest.mark.long
def test_r09_tokens_rotate_and_every_new_instance_joins(azkube):
    with wiretapped(azkube) as wire:
        cluster = PoolCluster(azkube, autoscaled=["auto"], sized=["sized"])
        cluster.apply()
        first, start, calls = cluster.joined(), len(wire()), len(azkube.writes())
        rendered = {pool: [cluster.data(pool)] for pool in first}

        def bodies(pool):
            return [body for _, path, _, body in wire()[start:] if pool_of(path) == pool]

        def rotations():
            for pool, seen in rendered.items():
                if (data := cluster.data(pool)) != seen[-1]:
                    seen.append(data)
            return len(rendered["auto"]) - 1

        with running_manager(azkube):
            # By then the first token has expired. The autoscaler writes as the third is sent.
            slowly_until(lambda: rotations() >= 3)
            cluster.autoscale("auto", 3)
            slowly_until(lambda: len(cluster.joined().get("auto", ())) == 3)
            slowly_until(lambda: rotations() >= 4 and len(rendered["sized"]) > 2)
            slowly_until(lambda: len(bodies("auto")) > rotations())

        ours = [body for body in bodies("auto") if body != resized(3)]
        assert not any("sku" in body for body in ours)
        # Azure turns one down if the autoscaler came between its read and its write.
        log = azkube.writes()[calls:]
        taken = [call for call in log if call["status"] != 412]
        assert {(call["method"], pool_of(call["path"])) for call in log} == {("PATCH", "auto")}
        assert len(taken) - 1 == len(set(map(data_in, ours)))
        assert set(rendered["auto"][1:5]) <= set(map(data_in, ours))
        assert cluster.capacity("auto") == 3

        def has_expired(pool):
            marks = cluster.stored("Secret")[pool]["metadata"]["annotations"]
            return datetime.fromisoformat(marks["azkube.io/token-expires"]) < datetime.now(UTC)

        slowly_until(lambda: has_expired("sized") and has_expired("auto"))
        stale = cluster.data("sized")
        cluster.find("MachinePool", "sized")["spec"]["replicas"] = 2
        cluster.apply()

        (growth,) = bodies("sized")
        assert growth["sku"]["capacity"] == 2
        assert data_in(growth) not in (stale, *rendered["sized"])
        joined = cluster.joined()
        assert {pool: len(each) for pool, each in joined.items()} == {"auto": 3, "sized": 2}
        assert all(first[pool] < joined[pool] for pool in first)
        assert cluster.capacity("auto") == 3
        assert cluster.stored("MachinePool")["auto"]["spec"]["replicas"] == 3
