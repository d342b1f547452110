"""People's kubeconfigs, and what they are told when the API server refuses."""

import base64
import json
import sys

import pytest
import yaml

from azkube.api.errors import TransientError, UserError
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.store import KubernetesStore
from tests.support.kubernetes import SERVER_NAME, free_ports

PLUGIN = """\
#!{python} -IS
import json, os, pathlib, sys
asked = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
assert sys.argv[1:] == ["get-token"] and asked["spec"]["cluster"]["server"]
status = json.loads(pathlib.Path(os.environ["GRANT"]).read_text())
print(json.dumps(dict(apiVersion=asked["apiVersion"], kind="ExecCredential", status=status)))
"""


@pytest.fixture(scope="module")
def tokens(shared_home):
    """Of two service accounts without rights."""
    home, names = shared_home.in_new_namespace(), ("one", "two")
    accounts = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": n}} for n in names
    ]
    home.kubectl("create", "--validate=false", "-f", "-", input=accounts)
    return {name: home.kubectl("create", "token", name).stdout for name in names}


@pytest.fixture
def admin(shared_home):
    return yaml.safe_load(shared_home.server.kubeconfig)["users"][0]["user"]


async def who(api):
    review = await api.create("authentication.k8s.io/v1", "selfsubjectreviews", {"metadata": {}})
    return review["status"]["userInfo"]["username"].rpartition(":")[2]


async def who_is(path, context=None):
    async with KubeApi(path, context) as api:
        return await who(api)


def plugin(folder, version="v1"):
    (folder / "login").write_text(PLUGIN.format(python=sys.executable))
    (folder / "login").chmod(0o700)
    return {
        "apiVersion": f"client.authentication.k8s.io/{version}",
        "command": "./login",
        "args": ["get-token"],
        "env": [{"name": "GRANT", "value": str(folder / "grant")}],
        "provideClusterInfo": True,
    }


async def test_certificates_may_be_files_beside_the_kubeconfig(
    api, admin, config, tmp_path, shared_home
):
    for name, data in admin.items():
        (tmp_path / name).write_bytes(base64.b64decode(data))
    path = config(
        {name.removesuffix("-data"): name for name in admin},
        certificate_authority_data=None,
        certificate_authority=str(shared_home.server.folder / "ca.crt"),
    )
    assert await who_is(path) == await who(api)


async def test_a_context_is_chosen_by_name_across_several_files(config, tokens, tmp_path):
    first = config({"token": tokens["one"]})
    server = yaml.safe_load(first.read_text())["clusters"][0]["name"]
    more = {
        "users": [{"name": "two", "user": {"token": tokens["two"]}}],
        "contexts": [{"name": "second", "context": {"cluster": server, "user": "two"}}],
        "current-context": "second",
    }
    (tmp_path / "more").write_text(yaml.safe_dump(more))
    both = f"{first}:{tmp_path / 'more'}"

    assert [await who_is(both), await who_is(both, "second")] == ["one", "two"]
    with pytest.raises(UserError, match=r"no context 'third'.*second"):
        KubeApi(both, "third")


async def test_a_user_may_act_as_another(config, admin):
    assert await who_is(config(admin | {"as": "somebody"})) == "somebody"


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
async def test_a_plugin_runs_again_only_once_its_token_has_expired(
    config, tokens, tmp_path, version
):
    def grant(name, year):
        status = {"token": tokens[name], "expirationTimestamp": f"{year}-01-01T00:00:00Z"}
        (tmp_path / "grant").write_text(json.dumps(status))

    async with KubeApi(config({"exec": plugin(tmp_path, version)})) as api:
        seen = []
        for name, year in [("one", 2001), ("two", 2999), ("one", 2999)]:
            grant(name, year)
            seen.append(await who(api))
    assert seen == ["one", "two", "two"]


async def test_a_plugin_may_give_a_certificate(api, config, admin, tmp_path):
    pair = [base64.b64decode(admin[f"client-{p}-data"]).decode() for p in ("certificate", "key")]
    status = {"clientCertificateData": pair[0], "clientKeyData": pair[1]}
    (tmp_path / "grant").write_text(json.dumps(status))
    assert await who_is(config({"exec": plugin(tmp_path)})) == await who(api)


async def test_a_pods_token_is_read_again_when_it_is_refused(
    shared_home, tokens, tmp_path, monkeypatch
):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(shared_home.server.port))
    (tmp_path / "ca.crt").write_text(shared_home.server.ca.certificate)
    (tmp_path / "token").write_text("hunter2")
    async with KubeApi.in_cluster(tmp_path) as api:
        with pytest.raises(UserError, match="does not accept the credential"):
            await who(api)
        (tmp_path / "token").write_text(tokens["two"])
        assert await who(api) == "two"


async def test_the_proxy_and_the_servers_tls_name_are_obeyed(api, config, link):
    path = config(server="https://other.test", proxy_url=link.url, tls_server_name=SERVER_NAME)
    assert await who_is(path) == await who(api)
    assert link.targets == ["other.test:443"]


@pytest.mark.parametrize(
    ("user", "entries", "said"),
    [
        ({"token": "hunter2"}, {}, "kubectl auth whoami"),
        ({"token": "hunter2\nx"}, {}, "is not valid"),
        ({"tokenFile": "absent"}, {}, "absent cannot be read"),
        ({"client-certificate-data": "hunter2", "client-key-data": "hunter2"}, {}, "is not valid"),
        ({"auth-provider": {"config": {"token": "hunter2"}}}, {}, "kubelogin convert-kubeconfig"),
        ({"exec": {"apiVersion": "v0", "command": "false"}}, {}, "apiVersion v0"),
        ("hunter2", {}, "not a valid kubeconfig"),
        (None, {"tls_server_name": "wrong.test"}, "did not prove"),
        (None, {"server": "https://me:hunter2@127.0.0.1"}, "https://HOST:PORT"),
        (None, {"proxy_url": "socks5://me:hunter2@127.0.0.1:1"}, "not an http or https"),
    ],
)
async def test_a_faulty_kubeconfig_is_explained_without_its_secrets(config, user, entries, said):
    with pytest.raises(UserError, match=said) as raised:
        await who_is(config(user, **entries))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("command", "said"),
    [("./absent", "get it here"), ("false", "status 1"), ("echo", "no ExecCredential")],
)
async def test_a_failing_plugin_is_named(config, tmp_path, command, said):
    broken = plugin(tmp_path) | {"command": command, "installHint": "get it here"}
    with pytest.raises(UserError, match=said):
        await who_is(config({"exec": broken}))


async def test_a_server_that_is_down_may_come_back(config):
    with pytest.raises(TransientError, match="unreachable"):
        await who_is(config(server=f"https://127.0.0.1:{free_ports(1)[0]}"))


async def test_a_missing_right_is_named(config, tokens):
    async with KubeApi(config({"token": tokens["one"]})) as api:
        with pytest.raises(UserError, match=r"grant `list` on machines\.cluster\.x-k8s\.io in all"):
            await KubernetesStore(api, kinds=["Machine"]).snapshot()


async def test_a_kind_without_its_crd_asks_for_an_install(api):
    with pytest.raises(UserError, match="azkube install"):
        await api.get("example.test/v1", "widgets", "a", "default")


async def test_a_field_that_the_server_would_drop_is_refused_by_name(api, namespace):
    body = {"apiVersion": "v1", "kind": "ConfigMap", "colour": "red"}
    with pytest.raises(UserError, match="colour"):
        await KubernetesStore(api).create(
            body | {"metadata": {"name": "a", "namespace": namespace}}
        )


async def test_a_refused_secret_is_not_quoted(api, namespace):
    secret = {"metadata": {"name": "a", "namespace": namespace}}
    with pytest.raises(UserError, match="create secrets a") as raised:
        await api.create("v1", "secrets", secret | {"data": {"key": "hunter2!"}})
    assert "hunter2" not in str(raised.value)
