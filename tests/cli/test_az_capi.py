"""Command lines written for `az capi`, and default add-ons from creation through an upgrade."""

import functools
import http.server
import threading

import pytest

from tests.support.yamls import load_all

SMALL = ("--node-machine-count", "0", "-y")


def of_kind(items, kind):
    return [item for item in items if item["kind"] == kind]


@pytest.mark.thorough
def test_a_cluster_from_az_capis_command_line_through_an_upgrade(azkube):
    create = ("create", "-n", "demo", "-k", "1.33.4", "-t", "team=web", *SMALL)
    old = ("-x", "--pivot", "-j", "m", "-q", "g", "--wait-for-nodes", "1")
    made = azkube(*create, *old, "--cni", "cilium", "-o", "json", env={"AZURE_VNET_NAME": "net"})
    assert made.stderr.count("has no effect: no management cluster is needed") == 3
    assert "install cilium 1.19.6 (demo)" in made.stderr
    assert {(each["action"], each["name"]) for each in made.json()["addons"]} == {
        ("install", f"demo-{addon}")
        for addon in ("cloud-provider-azure", "cilium", "azuredisk-csi-driver", "storage-class")
    }
    [network] = [each for each in made.json()["changes"] if each["id"].endswith("Networks/net")]
    assert azkube.arm.get(network["id"])["tags"]["team"] == "web"

    again = azkube(*create, env={"AZURE_VNET_NAME": "another-clusters"})
    assert "Nothing needed to change" in again.stdout
    switch = azkube(*create, "--vnet-name", "net", "--cni", "calico", status=1)
    assert "cannot switch cluster demo from cilium to calico" in switch.stderr

    def image():
        [release] = [e for e in azkube.items("hrp") if e["spec"]["chartName"].startswith("cloud")]
        return release["spec"]["values"].split("imageTag: ")[1].split()[0]

    cut = azkube("upgrade", "demo", "--to", "1.34", "-y", "--timeout", "0.01", status=1)
    assert "upgrade azuredisk-csi-driver 1.33.11 -> 1.34.5" in cut.stderr
    assert image() == "v1.33.12"
    resumed = azkube("upgrade", "demo", "--to", "1.34", "-y", "-o", "json").json()
    assert [each["images"] for each in resumed["addons"]] == [{"from": "v1.33.12", "to": "v1.34.9"}]
    assert image() == "v1.34.9"

    assert azkube("show", "-n", "demo").json() == azkube("list").json()["items"][0]
    name, phase, _, namespace = azkube("list", "-o", "tsv").stdout.rstrip("\n").split("\t")
    assert (name, phase, namespace) == ("demo", "Provisioned", "default")
    table = azkube("show", "demo", "-o", "table").stdout
    assert table.split()[:4] == ["Name", "Phase", "Created", "Namespace"]
    assert azkube("list", "--query", "items[].metadata.name", "-o", "tsv").stdout == "demo\n"
    assert "--name a cluster" in azkube("delete", "-n", "demo", "-y", status=2).stderr
    azkube("delete", "--name", "demo", "-y")
    assert azkube.items("all") == []


def test_flags_shape_the_manifest(azkube):
    commands = azkube.folder / "commands.yaml"
    commands.write_text("preBootstrapCommands: echo ${HOME}\npostBootstrapCommands: [true]\n")
    flags = ("-m", "-e", "-w", "--bootstrap-commands", commands, "-t", 'a=1 b="x y" c')
    items = azkube.run("generate", "demo", "-k", "1.34.3", *flags, "-o", "json").json()["items"]
    disks = [pool["spec"]["template"]["osDisk"] for pool in of_kind(items, "AzureMachinePool")]
    assert [(disk["osType"], "diffDiskSettings" in disk) for disk in disks] == [
        ("Linux", True),
        ("Windows", False),
    ]
    ends = [
        (each["spec"]["preKubeadmCommands"][-1], each["spec"]["postKubeadmCommands"][-1])
        for each in of_kind(items, "KubeadmConfig")
    ]
    assert ends == [("echo ${HOME}", "true")] * 2
    [cluster] = of_kind(items, "AzureCluster")
    assert cluster["spec"]["additionalTags"] == {"a": "1", "b": "x y", "c": ""}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("preBootstrapComands: ls", "unknown key"),
        ("preBootstrapCommands:\n- echo a: b", "in quotes"),
        ("", "not a mapping"),
        ("a: [", "not one YAML document"),
    ],
)
def test_a_bad_file_of_commands_is_explained(azkube, text, cause):
    (azkube.folder / "c.yaml").write_text(text)
    done = azkube.run("generate", "demo", "--bootstrap-commands", "c.yaml", status=1)
    assert cause in done.stderr


def test_a_template_by_url_gets_its_variables_and_its_secret(azkube):
    text = azkube("generate", "zzz", "-k", "1.34.3", "--no-addons").stdout
    identity = "type: ServicePrincipal\n  clientSecret:\n    name: ${%s}\n    namespace: default"
    text = text.replace("type: WorkloadIdentity", identity % "AZURE_CLUSTER_IDENTITY_SECRET_NAME")
    assert of_kind(load_all(text), "AzureClusterIdentity")[0]["spec"]["clientSecret"]
    (azkube.folder / "t.yaml").write_text(text.replace("zzz", "${CLUSTER_NAME}"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=azkube.folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            create = ("create", "-n", "demo", "--template")
            env = {"AZURE_CLIENT_SECRET": "hunter2"}
            asked = azkube(*create, f"{address}/t.yaml", env=env, status=2).stderr
            missing = azkube(*create, f"{address}/no.yaml?token=hunter2", status=1).stderr
        finally:
            server.shutdown()
    (azkube.folder / "fixed.yaml").write_text(text)
    assert "no Cluster named demo" in azkube(*create, "fixed.yaml", status=1).stderr
    assert "+ Cluster/demo" in asked
    assert "+ Secret/cluster-identity-secret" in asked
    assert "the server answered 404" in missing
    assert "hunter2" not in asked + missing
