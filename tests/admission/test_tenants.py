"""Which credential a shared manager lets a cluster use. An override hides none of it."""

from types import SimpleNamespace

import pytest

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.identity import AzureClusterIdentity
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.arm.clouds import PUBLIC
from azkube.arm.identities import ClientSecret
from azkube.provider import cluster_identity
from azkube.provider.access import AzureAccess, Override
from azkube.provider.aso.credentials import sign_in
from azkube.provider.cluster_identity import LENT_TO
from azkube.provider.tenants import CREDENTIAL_DIR
from azkube.runtime.clock import Clock
from azkube.runtime.objects import Objects
from tests.provider.clusters import manifest, only
from tests.provider.test_access import IDENTITY, PERSON, PRINCIPAL
from tests.provider.test_aso_credentials import KEYS, holder

ABROAD = PRINCIPAL | {f"{IDENTITY}/clientSecret/namespace": "vault"}
NOT_LENT = "NamespaceNotAllowedBySecret"


@pytest.fixture(params=[None, Override(PUBLIC, ClientSecret("t", "c", "s"), "sub")])
async def access(request):
    async with AzureAccess(PERSON, Clock(), override=request.param) as access:
        access.serve_tenants()
        yield access


def secret(namespace, lent_to=""):
    metadata = {"name": "sp", "namespace": namespace, "annotations": {LENT_TO: lent_to}}
    return Secret.from_json({"metadata": metadata, "stringData": {"clientSecret": "x"}})


async def refusal(access, edits, *more):
    async with Objects.scratch() as objects:
        for obj in (*manifest(edits=edits), *more):
            await objects.create(obj)
        try:
            access.for_cluster(only(objects, AzureCluster), objects)
        except UserError as error:
            return error.reason
        return None


@pytest.mark.parametrize(
    ("edits", "more", "reason"),
    [
        (PRINCIPAL, [secret("default")], None),
        (PRINCIPAL, [], "NoCredential"),
        (ABROAD, [secret("vault")], NOT_LENT),
        (ABROAD, [secret("vault", "default-2")], NOT_LENT),
        (ABROAD, [], NOT_LENT),
        (ABROAD, [secret("vault", "a, default")], None),
        (ABROAD, [secret("vault", "*")], None),
        ({f"{IDENTITY}/clientID": ""}, [], "NoCredential"),
        ({f"{IDENTITY}/clientID": "", f"{IDENTITY}/type": "UserAssignedMSI"}, [], "NoCredential"),
        ({"AzureCluster/demo/identityRef": None}, [], "MissingIdentity"),
    ],
)
async def test_a_cluster_gets_only_a_credential_that_is_its_own(access, edits, more, reason):
    assert await refusal(access, edits, *more) == reason


async def test_a_selector_goes_by_the_labels_of_the_namespace(access):
    allowed = {"selector": {"matchLabels": {"team": "web"}}}
    edits = PRINCIPAL | {f"{IDENTITY}/allowedNamespaces": allowed}
    access.namespace_labels = {"default": {"team": "data"}, "other": {"team": "web"}}
    assert await refusal(access, edits, secret("default")) == "NamespaceNotAllowedByIdentity"
    access.namespace_labels = {"default": {"team": "web"}}
    assert await refusal(access, edits, secret("default")) is None


@pytest.mark.parametrize("annotations", [{}, {"credential-from": "vault/sp"}])
async def test_embedded_resources_need_a_secret_in_their_own_namespace(access, annotations):
    async with Objects.scratch() as objects:
        await objects.create(secret("vault", "*"))
        with pytest.raises(UserError) as refused:
            sign_in("default", [holder(**annotations)], objects, access)
    assert refused.value.reason == "NoCredential"


async def aso_refusal(access, path):
    own = Secret.from_json({"metadata": {"name": "aso-credential", "namespace": "default"}})
    for key, value in (KEYS | {"AZURE_USER_ASSIGNED_IDENTITY_CREDENTIALS": path}).items():
        own.set_text(key, value)
    async with Objects.scratch([own]) as objects:
        try:
            sign_in("default", [holder()], objects, access)
        except UserError as error:
            return error.reason
        return None


@pytest.mark.parametrize(
    ("folder", "name", "reason"),
    [
        ("offered", "offered/key", None),
        (None, "offered/key", "FileNotOffered"),
        ("offered", "offered-not/key", "FileNotOffered"),
        ("offered", "offered/../key", "FileNotOffered"),
        ("offered", "offered/link", "FileNotOffered"),
        ("offered", "offered/\0", "FileNotOffered"),
    ],
)
async def test_a_cluster_names_only_files_that_the_manager_offers(tmp_path, folder, name, reason):
    (tmp_path / "offered").mkdir()
    (tmp_path / "offered/link").symlink_to(tmp_path / "key")
    env, path = {CREDENTIAL_DIR: str(tmp_path / folder)} if folder else {}, f"{tmp_path}/{name}"
    override = Override(PUBLIC, ClientSecret("t", "c", "s"), "sub")
    async with AzureAccess(env, Clock(), override=override) as access:
        access.serve_tenants()
        for type, field in (
            ("ServicePrincipalCertificate", "certPath"),
            ("UserAssignedIdentityCredential", "userAssignedIdentityCredentialsPath"),
        ):
            edits = {f"{IDENTITY}/type": type, f"{IDENTITY}/{field}": path}
            assert await refusal(access, edits) == reason
        assert await aso_refusal(access, path) == reason


@pytest.mark.parametrize("step", ["reconcile", "finalize"])
@pytest.mark.parametrize(
    ("is_shared", "lent_to", "held"), [(True, "", 0), (True, "default", 1), (False, "", 1)]
)
async def test_an_identity_puts_no_finalizer_on_a_strangers_secret(step, is_shared, lent_to, held):
    async with Objects.scratch([*manifest(edits=ABROAD), secret("vault", lent_to)]) as objects:
        identity = objects.get(AzureClusterIdentity, "default", "cluster-identity")
        controller = cluster_identity.controller(is_shared=is_shared)
        await getattr(controller, step)(identity, SimpleNamespace(objects=objects))
        assert len(objects.peek(Secret, "vault", "sp").metadata.finalizers) == held
