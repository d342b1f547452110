"""Conversion for an API server loses nothing, in either direction."""

import json

import pytest

from azkube.api.kinds import find_kind
from azkube.api.round_trip import CONVERSION_DATA, convert
from tests.admission.requests import first, template
from tests.api.test_conversion import CONVERTED, full

OLD, HUB = "controlplane.cluster.x-k8s.io/v1beta1", "controlplane.cluster.x-k8s.io/v1beta2"


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
@pytest.mark.parametrize("name", CONVERTED)
def test_an_object_with_every_field_set_comes_back_the_same(name, version):
    kind = find_kind(name)
    schema = kind.model(version).model_json_schema()
    body = full(schema, schema["$defs"]) | {"apiVersion": kind.api_version(version), "kind": name}
    (other,) = (kind.api_version(each) for each in kind.versions if each != version)

    there = convert(body, other)

    assert convert(there, body["apiVersion"]) == body
    # A status is written apart from the annotations, so it must do without them.
    assert '["status"' not in there["metadata"]["annotations"].get(CONVERSION_DATA, "")


def test_a_status_has_upstreams_older_shape():
    ready = {"type": "Ready", "status": "True", "reason": "Ready"}
    status = {
        "conditions": [ready | {"observedGeneration": 2}],
        "initialization": {"infrastructureProvisioned": True},
        "failureDomains": [{"name": "1", "controlPlane": True}],
    }
    hub = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "status": status}

    assert convert(hub, "cluster.x-k8s.io/v1beta1")["status"] == {
        "conditions": [ready],
        "infrastructureReady": True,
        "failureDomains": {"1": {"controlPlane": True}},
        "v1beta2": {"conditions": status["conditions"]},
    }


def test_an_edit_in_one_version_keeps_what_only_the_other_can_say():
    hub = convert(first(template(), "KubeadmControlPlane"), HUB)
    hub["spec"]["kubeadmConfigSpec"]["initConfiguration"]["timeouts"]["etcdAPICallSeconds"] = 7
    old = convert(hub, OLD)
    cluster = old["spec"]["kubeadmConfigSpec"]["clusterConfiguration"]
    assert cluster["apiServer"]["timeoutForControlPlane"] == "20m"
    cluster["apiServer"]["timeoutForControlPlane"] = "5m"

    edited = convert(old, HUB)["spec"]["kubeadmConfigSpec"]["initConfiguration"]["timeouts"]

    assert edited == {"etcdAPICallSeconds": 7, "controlPlaneComponentHealthCheckSeconds": 300}


@pytest.mark.parametrize(
    "noted", ["{", "7", "[[]]", '[[["spec","replicas"],3,5]]', '[[["kind"],null,"x"]]']
)
def test_the_annotation_cannot_change_what_an_object_says(noted):
    old = first(template(CONTROL_PLANE_MACHINE_COUNT="3"), "KubeadmControlPlane")
    plain = convert(old, HUB)
    old["metadata"]["annotations"] = {CONVERSION_DATA: noted}

    assert convert(old, HUB) == plain


def test_part_of_an_object_is_converted_and_a_malformed_value_is_not_quoted():
    part = {"apiVersion": OLD, "kind": "KubeadmControlPlane", "spec": {"rolloutAfter": "then"}}
    assert convert(part, HUB)["spec"] == {"rollout": {"after": "then"}}

    part["spec"] = {"remediationStrategy": {"retryPeriod": "hunter2"}}
    with pytest.raises(ValueError, match="malformed") as refused:
        convert(part, HUB)
    assert "hunter2" not in json.dumps(str(refused.value))
