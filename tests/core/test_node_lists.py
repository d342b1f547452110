"""Which changes of a cluster's Nodes are worth a reconcile of its Machines."""

import pytest

from azkube.core.connections import _Listing


def node(version, *, uid="a", ready="True", heartbeat="10:00", images=()):
    condition = {"type": "Ready", "status": ready, "lastHeartbeatTime": heartbeat}
    return {
        "metadata": {"name": "one", "uid": uid, "resourceVersion": version},
        "status": {"conditions": [condition], "images": list(images)},
    }


@pytest.mark.parametrize(
    ("later", "is_news"),
    [
        ([node("1")], False),
        ([node("2", heartbeat="10:05", images=["pause"])], False),
        ([node("2", ready="Unknown")], True),
        ([node("1", uid="b")], True),
        ([node("1"), node("2", uid="b")], True),
        ([], True),
    ],
)
def test_only_more_than_a_heartbeat_is_news_and_the_newest_version_is_held(later, is_news):
    listing = _Listing()
    listing.take([node("1")])
    edition = listing.edition

    listing.take(later)

    assert (listing.edition is not edition) == is_news
    assert [each["metadata"] for each in listing.nodes] == [each["metadata"] for each in later]
