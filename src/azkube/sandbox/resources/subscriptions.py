"""Subscriptions, and the resource providers registered in them."""

from azkube.sandbox.arm import access
from azkube.sandbox.arm.calls import Call, Reply, Route
from azkube.sandbox.arm.cloud import Cloud
from azkube.sandbox.arm.documents import same
from azkube.sandbox.arm.errors import Json, not_simulated
from azkube.sandbox.arm.ids import GROUP_TYPE
from azkube.sandbox.arm.paging import page
from azkube.sandbox.catalog.locations import LOCATIONS
from azkube.sandbox.control import SUBSCRIPTION

# Any well-formed version is taken. These are the ones that the simulator is held to.
_API_VERSIONS = {
    "Microsoft.Authorization": "2022-04-01",
    "Microsoft.Compute": "2025-04-01",
    "Microsoft.ContainerService": "2025-08-01",
    "Microsoft.KubernetesConfiguration": "2024-11-01",
    "Microsoft.ManagedIdentity": "2023-01-31",
    "Microsoft.Network": "2025-03-01",
    "Microsoft.Resources": "2021-04-01",
}


def _subscription(call: Call, id: str) -> Json:
    return {
        "id": f"/subscriptions/{id}",
        "subscriptionId": id,
        "tenantId": call.caller.tenant,
        "displayName": "azkube sandbox",
        "state": "Enabled",
        "authorizationSource": "RoleBased",
        "managedByTenants": [],
    }


def _list_subscriptions(cloud: Cloud, call: Call) -> Reply:
    """Every id is a subscription, so this lists the default and those that hold a group."""
    used = {group.id.subscription for group in cloud.state.of_type(GROUP_TYPE)}
    ids = [SUBSCRIPTION, *sorted(used - {SUBSCRIPTION})]
    return page(cloud, call, [_subscription(call, id) for id in ids])


def _get_subscription(cloud: Cloud, call: Call, subscription: str) -> Reply:
    return Reply(200, _subscription(call, subscription))


def _list_tenants(cloud: Cloud, call: Call) -> Reply:
    tenant = call.caller.tenant
    return page(cloud, call, [{"id": f"/tenants/{tenant}", "tenantId": tenant}])


def _provider(cloud: Cloud, subscription: str, given: str) -> Json:
    namespace = next((name for name in _API_VERSIONS if same(name, given)), None)
    if namespace is None:
        raise not_simulated(f"the resource provider {given}")
    missing = any(same(namespace, name) for name in cloud.setting("unregisteredProviders", ()))
    regions = [location.display_name for location in LOCATIONS.values()]
    return {
        "id": f"/subscriptions/{subscription}/providers/{namespace}",
        "namespace": namespace,
        "registrationState": "NotRegistered" if missing else "Registered",
        "registrationPolicy": "RegistrationRequired",
        "resourceTypes": [
            {
                "resourceType": kind.name.partition("/")[2],
                "locations": ["global"] if kind.is_global else regions,
                "apiVersions": [_API_VERSIONS[namespace]],
            }
            for kind in cloud.types.values()
            if kind.name.startswith(namespace + "/")
        ],
    }


def _list_providers(cloud: Cloud, call: Call, subscription: str) -> Reply:
    return page(cloud, call, [_provider(cloud, subscription, name) for name in _API_VERSIONS])


def _get_provider(cloud: Cloud, call: Call, subscription: str, namespace: str) -> Reply:
    return Reply(200, _provider(cloud, subscription, namespace))


def _register(cloud: Cloud, call: Call, subscription: str, namespace: str) -> Reply:
    access.check(cloud, call, f"{namespace}/register/action", f"/subscriptions/{subscription}")
    others = [n for n in cloud.setting("unregisteredProviders", ()) if not same(n, namespace)]
    cloud.state.put("settings", "unregisteredProviders", others)
    return _get_provider(cloud, call, subscription, namespace)


def _get_feature(cloud: Cloud, call: Call, subscription: str, namespace: str, name: str) -> Reply:
    feature = f"{namespace}/{name}"
    if not same(feature, "Microsoft.Compute/EncryptionAtHost"):
        raise not_simulated(f"the feature {feature}")
    missing = any(same(feature, each) for each in cloud.setting("unregisteredFeatures", ()))
    properties = {"state": "NotRegistered" if missing else "Registered"}
    kind = "Microsoft.Features/providers/features"
    return Reply(200, {"id": call.path, "name": feature, "type": kind, "properties": properties})


_FEATURES = "/subscriptions/{subscription}/providers/Microsoft.Features/providers/{namespace}"
ROUTES = [
    Route("GET", _FEATURES + "/features/{name}", _get_feature),
    Route("GET", "/tenants", _list_tenants),
    Route("GET", "/subscriptions", _list_subscriptions),
    Route("GET", "/subscriptions/{subscription}", _get_subscription),
    Route("GET", "/subscriptions/{subscription}/providers", _list_providers),
    Route("GET", "/subscriptions/{subscription}/providers/{namespace}", _get_provider),
    Route("POST", "/subscriptions/{subscription}/providers/{namespace}/register", _register),
]
