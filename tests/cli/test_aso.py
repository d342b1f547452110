"""Upstream's AzureASOManaged templates, unchanged, against the sandbox."""

from tests.support.shared import shared

VARIABLES = {
    "CLUSTER_NAME": "reef",
    "ASO_CREDENTIAL_SECRET_NAME": "aso-credentials",
    "AZURE_LOCATION": "westeurope",
    "AZURE_NODE_MACHINE_TYPE": "Standard_D2s_v3",
    "KUBERNETES_VERSION": "v1.34.3",
}


def changes(azkube):
    """Asking for a kubeconfig is a POST that changes nothing."""
    return [call for call in azkube.writes() if not call["path"].lower().endswith("credential")]


def test_an_upgrade_goes_control_plane_first_and_a_renamed_pool_is_not_deleted(azkube):
    text = shared("upstream", "templates", "cluster-template-aks-aso.yaml").read_text()
    apply = ("apply", "-f", "-", "--yes", "--timeout", "60s")
    first = azkube(*apply, input=text, env=VARIABLES | {"KUBERNETES_VERSION": "v1.33.5"})
    assert "the Secret aso-credentials is not in the input" in first.stderr
    assert [len(each["spec"]["providerIDList"]) for each in azkube.items("machinepools")] == [2, 2]
    assert "server: https://" in azkube("kubeconfig", "reef").stdout
    before = len(changes(azkube))

    azkube("upgrade", "reef", "--to", "1.34.3", "--yes", "--timeout", "60s")
    written = changes(azkube)
    names = [call["path"].rpartition("/")[2] for call in written[before:]]
    assert (names[0], sorted(names[1:])) == ("reef", ["pool0", "pool1"])

    renamed = text.replace("${CLUSTER_NAME}-pool1", "${CLUSTER_NAME}-workers")
    azkube(*apply, "--prune", input=renamed, env=VARIABLES)
    assert changes(azkube) == written
