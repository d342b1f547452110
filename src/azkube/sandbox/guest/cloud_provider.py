"""cloud-provider-azure: whether it can sign in from a machine, and what it adds to a Node."""

import json

from azkube.sandbox.guest.attachment import Attachment, Unreachable
from azkube.sandbox.guest.cloud import Cloud, Json
from azkube.sandbox.guest.instance import Instance
from azkube.sandbox.guest.kubelet import UNINITIALIZED
from azkube.sandbox.nested import dig

_READ_MACHINES = "Microsoft.Compute/virtualMachines/read"


class _Refused(Exception):
    pass


def obstacle(cloud: Cloud, instance: Instance) -> str | None:
    """Why the controller manager cannot work on this control-plane machine, or None if it can."""
    try:
        settings = json.loads(instance.azure_json)
        subscription, group = settings["subscriptionId"], settings["resourceGroup"]
    except (KeyError, TypeError, ValueError):
        return "/etc/kubernetes/azure.json is missing, or names no subscription and resource group"
    try:
        Attachment(cloud, instance).outbound_address()
        principal = _sign_in(cloud, instance, settings)
    except (_Refused, Unreachable) as error:
        return str(error)
    scope = f"/subscriptions/{subscription}/resourceGroups/{group}"
    if not cloud.may(principal, _READ_MACHINES, scope):
        return (
            f"AuthorizationFailed: principal {principal} does not have authorization to perform "
            f"action '{_READ_MACHINES}' over scope '{scope}'"
        )
    if not instance.id.lower().startswith(f"{scope}/".lower()):
        return f"instance not found: azure.json names resource group {group}"
    return None


def _sign_in(cloud: Cloud, instance: Instance, settings: Json) -> str:
    if settings.get("useManagedIdentityExtension"):
        return _managed_identity(cloud, instance, str(settings.get("userAssignedIdentityID") or ""))
    tenant, client, secret = (
        str(settings.get(key) or "") for key in ("tenantId", "aadClientId", "aadClientSecret")
    )
    if not secret:
        raise _Refused("azure.json has neither a client secret nor a managed identity")
    if principal := cloud.sign_in(tenant, client, secret):
        return principal
    raise _Refused(f"the client secret in azure.json does not sign in application {client}")


def _managed_identity(cloud: Cloud, instance: Instance, wanted: str) -> str:
    identity = dig(cloud.get(instance.id), "identity") or {}
    if not wanted and identity.get("principalId"):
        return str(identity["principalId"])
    attached = identity.get("userAssignedIdentities") or {}
    for identity_id in attached:
        properties = dig(cloud.get(identity_id), "properties")
        if properties and (
            wanted.lower() in (identity_id.lower(), properties["clientId"].lower())
            or (not wanted and len(attached) == 1)
        ):
            return str(properties["principalId"])
    raise _Refused(f"Identity not found: {wanted or 'a managed identity'} is not on this machine")


def initialize(cloud: Cloud, node: Json, instance: Instance) -> None:
    """Change the Node in place."""
    spec = node["spec"]
    spec.setdefault("providerID", instance.provider_id)
    spec["taints"] = [taint for taint in spec["taints"] if taint["key"] != UNINITIALIZED]
    # Outside a zone, the label holds the fault domain.
    zone = f"{instance.location}-{instance.zone}" if instance.zone else "0"
    node["metadata"].setdefault("labels", {}).update(
        {
            "node.kubernetes.io/instance-type": instance.size,
            "topology.kubernetes.io/region": instance.location,
            "topology.kubernetes.io/zone": zone,
        }
    )
    if address := Attachment(cloud, instance).public_address:
        addresses = node.setdefault("status", {}).setdefault("addresses", [])
        addresses.append({"type": "ExternalIP", "address": address})
