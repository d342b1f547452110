"""A chart's values for one cluster, and the Secrets that open its repository."""

import json

import pytest
import yaml

from azkube.api.errors import UserError
from azkube.api.helm import HelmChartProxy
from azkube.api.kinds import from_json
from azkube.core.chart_values import release_for
from azkube.store.protocol import Key

PLANE = {"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "KubeadmControlPlane", "name": "p"}
CLUSTER = {
    "apiVersion": "cluster.x-k8s.io/v1beta2",
    "kind": "Cluster",
    "metadata": {"name": "demo", "namespace": "default", "resourceVersion": "7"},
    "spec": {
        "controlPlaneRef": PLANE,
        "clusterNetwork": {"pods": {"cidrBlocks": ["10.1.0.0/16", "fd00::/56"]}},
        "controlPlaneEndpoint": {"host": "api.example", "port": 6443},
    },
}


def release(name="a", secret=None, cluster=CLUSTER, **spec):
    spec |= {"repoURL": "oci://charts.example", "chartName": "a", "clusterSelector": {}}
    head = {"apiVersion": HelmChartProxy.api_version(), "kind": "HelmChartProxy"}
    chart = from_json({**head, "metadata": {"name": name, "namespace": "default"}, "spec": spec})
    held = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": secret}
    bodies = {Key("Secret", "default", "s"): from_json(held).to_json()} if secret else {}
    return release_for(chart, cluster, bodies.get)


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ('{{ .Cluster.spec.clusterNetwork.pods.cidrBlocks | join "," }}', "10.1.0.0/16,fd00::/56"),
        ('{{ hasKey .Cluster.metadata.labels "cni-windows" }}', False),
        ("{{ .Cluster.spec.controlPlaneEndpoint.port }}", 6443),
        ("{{ .Cluster.spec.controlPlaneRef.apiGroup }}", PLANE["apiGroup"]),
        ("{{ .Cluster.spec.controlPlaneRef.apiVersion | dir }}", PLANE["apiGroup"]),
    ],
)
def test_values_read_the_cluster_in_either_version(template, value):
    assert yaml.safe_load(release(valuesTemplate=f"a: {template}").values) == {"a": value}


def test_values_do_not_follow_what_changes_with_every_write():
    later = {**CLUSTER, "metadata": {**CLUSTER["metadata"], "resourceVersion": "8"}}
    later["status"] = {"conditions": [{"type": "Ready"}]}
    whole = "a: {{ toJson .Cluster }}"
    assert (
        release(valuesTemplate=whole).values == release(cluster=later, valuesTemplate=whole).values
    )


def test_a_generated_release_name_fits_helm():
    names = {release(name="a" * 60 + end).name for end in "xy"}
    assert [len(each) for each in names] == [53, 53]


def test_a_login_names_no_program_and_is_never_shown():
    auths = {"auths": {"charts.example": {"auth": "hush"}}}
    config = {"config.json": json.dumps({**auths, "credsStore": "program"})}
    found = release(secret=config, credentials={"secret": {"name": "s"}})
    assert json.loads(found.registry_config) == auths
    assert "hush" not in repr(found)


@pytest.mark.parametrize(
    ("secret", "words"),
    [(None, "does not exist"), ({"a": "hush"}, "no key ca.crt"), ({"ca.crt": "hush"}, "no certif")],
)
def test_an_unusable_ca_is_named(secret, words):
    with pytest.raises(UserError, match=words) as raised:
        release(secret=secret, tlsConfig={"caSecret": {"name": "s"}})
    assert "hush" not in str(raised.value)
