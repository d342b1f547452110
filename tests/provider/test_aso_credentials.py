"""From an embedded object's Secret to a cloud and a credential. No request is made."""

import pytest

from azkube.api.azure.aso import AzureASOManagedCluster
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.arm.clouds import CHINA, PUBLIC
from azkube.provider.access import AzureAccess
from azkube.provider.aso.credentials import remember_place, sign_in
from azkube.provider.aso.embedded import refused_fields
from azkube.runtime.clock import Clock
from azkube.runtime.objects import Objects

KEYS = {"AZURE_SUBSCRIPTION_ID": "s", "AZURE_TENANT_ID": "t", "AZURE_CLIENT_ID": "c"}


def holder(**annotations):
    named = {f"serviceoperator.azure.com/{key}": value for key, value in annotations.items()}
    group = {
        "apiVersion": "resources.azure.com/v1api20200601",
        "kind": "ResourceGroup",
        "metadata": {"name": "shop", "annotations": named},
        "spec": {"location": "eastus"},
    }
    return AzureASOManagedCluster.from_json(
        {"metadata": {"name": "prod"}, "spec": {"resources": [group]}}
    )


async def session(obj, env, **keys):
    secret = Secret.from_json({"metadata": {"name": "aso-credential", "namespace": "default"}})
    for key, value in (KEYS | keys).items():
        secret.set_text(key, value)
    async with Objects.scratch() as objects, AzureAccess(env, Clock()) as access:
        await objects.create(secret)
        return sign_in("default", [obj], objects, access)


@pytest.mark.parametrize(("first", "later"), [(CHINA, PUBLIC), (PUBLIC, CHINA)])
async def test_a_cluster_stays_in_the_cloud_that_it_was_made_in(first, later):
    obj = holder()
    azure = await session(obj, {"AZURE_ENVIRONMENT": first.name}, AZURE_CLIENT_SECRET="x")
    assert azure.cloud == first
    remember_place(obj, azure)
    azure = await session(obj, {"AZURE_ENVIRONMENT": later.name}, AZURE_CLIENT_SECRET="x")
    assert azure.cloud == first


@pytest.mark.parametrize(("key", "value"), [("AZURE_CLIENT_SECRET", ""), ("AUTH_MODE", "pod")])
async def test_a_slip_in_the_secret_does_not_sign_in_as_someone_else(key, value):
    with pytest.raises(UserError) as raised:
        await session(holder(), {}, **{key: value})
    assert raised.value.field.endswith(key)


@pytest.mark.parametrize(
    ("key", "value"), [("credential-from", "other/name"), ("reconcile-policy-if-exists", "manage")]
)
def test_an_annotation_that_would_not_be_followed_is_refused(key, value):
    (refusal,) = refused_fields(holder(**{key: value}))
    assert key in str(refusal)


async def test_further_tenants_are_refused_unless_the_cluster_exists():
    obj, keys = holder(), {"AZURE_CLIENT_SECRET": "x", "AZURE_ADDITIONAL_TENANTS": "u"}
    with pytest.raises(UserError) as raised:
        await session(obj, {}, **keys)
    assert raised.value.field.endswith("AZURE_ADDITIONAL_TENANTS")
    remember_place(obj, await session(obj, {}, AZURE_CLIENT_SECRET="x"))
    assert (await session(obj, {}, **keys)).subscription == "s"
