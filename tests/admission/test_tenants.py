"""Which credential a shared manager lets a cluster use. An override hides none of it."""

import pytest

from azkube.api.azure.cluster import AzureCluster
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.arm.clouds import PUBLIC
from azkube.arm.identities import ClientSecret
from azkube.provider.access import AzureAccess, Override
from azkube.provider.aso.credentials import sign_in
from azkube.provider.cluster_identity import LENT_TO
from azkube.runtime.clock import Clock
from azkube.runtime.objects import Objects
from tests.provider.clusters import manifest, only
from tests.provider.test_access import IDENTITY, PERSON, PRINCIPAL
from tests.provider.test_aso_credentials import holder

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
