"""What `install` gives with no cluster."""

import re
from pathlib import Path

import pytest

from azkube import __version__
from tests.support.azkube import Azkube
from tests.support.shared import CHECKOUT
from tests.support.yamls import load_all

IMAGE = "registry.example.com/azkube:7"


@pytest.fixture(scope="module")
def azkube(tmp_path_factory):
    return Azkube(tmp_path_factory.mktemp("printing"))


@pytest.fixture(scope="module")
def printed(azkube):
    # A cluster that is chosen but unreadable shows that none is read.
    done = azkube.run("install", "--print", "--image", IMAGE, "--kubeconfig", "nowhere")
    assert "printed only" in done.stderr
    return load_all(done.stdout)


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


def test_the_manager_runs_hardened_as_the_dockerfiles_user(printed):
    [deployment] = of_kind(printed, "Deployment")
    pod = deployment["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert (deployment["spec"]["replicas"], container["image"]) == (2, IMAGE)
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert {"name": "scratch", "mountPath": "/tmp"} in container["volumeMounts"]
    [user] = re.findall(r"^USER (\d+)", (CHECKOUT / "Dockerfile").read_text(), re.MULTILINE)
    assert pod["securityContext"]["runAsUser"] == int(user) > 0
    assert of_kind(printed, "ConfigMap")[0]["data"]["cloud"] == "azure"


def test_the_deployments_arguments_get_as_far_as_looking_for_a_pod(azkube, printed):
    [deployment] = of_kind(printed, "Deployment")
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    words = [each.replace("$(POD_NAMESPACE)", "elsewhere") for each in container["args"]]
    assert "pod" in azkube.run(*words, status=1).json()["errors"][0]["message"]


def test_no_role_has_a_wildcard_or_a_way_to_more_rights(printed):
    rules = [rule for role in of_kind(printed, "Role", "ClusterRole") for rule in role["rules"]]
    words = {word for rule in rules for values in rule.values() for word in values}
    assert "secrets" in words
    assert not any("*" in word for word in words)
    assert not words & {"escalate", "bind", "impersonate", "pods", "rbac.authorization.k8s.io"}


def test_clusterctl_gets_a_repository_of_a_provider(azkube):
    done = azkube.run("install", "--clusterctl", "repo", "--image", IMAGE, "-o", "json")
    components, metadata = map(Path, done.json()["files"])
    release = azkube.folder / "repo" / "infrastructure-azkube" / f"v{__version__}"
    assert components == release / "infrastructure-components.yaml"
    assert metadata == release / "metadata.yaml"
    series = load_all(metadata.read_text())[0]["releaseSeries"][0]
    assert __version__.startswith(f"{series['major']}.{series['minor']}.")
    assert series["contract"] == "v1beta2"

    objects = load_all(components.read_text())
    labels = [each["metadata"]["labels"] for each in objects]
    assert {each["cluster.x-k8s.io/provider"] for each in labels} == {"infrastructure-azkube"}
    assert sum("cluster.x-k8s.io/aggregate-to-manager" in each for each in labels) == 1
    assert len(of_kind(objects, "Namespace")) == 1
    groups = {each["spec"]["group"] for each in of_kind(objects, "CustomResourceDefinition")}
    assert groups == {"infrastructure.cluster.x-k8s.io"}


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--replace-crds"], 2, "need --kubeconfig"),
        (["--image", "a b"], 2, "is not an image"),
        (["--system-namespace", "No/pe"], 2, "cannot be the name of a namespace"),
        (["--clusterctl", "x", "--controllers", "all"], 2, "only a provider"),
        (["--clusterctl", "x", "--image", "azkube:1"], 1, "begin with a registry"),
        (["--kubeconfig", "nowhere"], 1, "nowhere"),
    ],
)
def test_a_mistake_is_named(azkube, words, status, said):
    done = azkube.run("install", *words, status=status)
    assert said in done.stderr
    assert done.stdout == ""
