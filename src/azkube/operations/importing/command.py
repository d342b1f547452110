"""`import`: read one source, and tell what the manifest alone does not."""

from dataclasses import replace

from azkube.api.errors import UserError
from azkube.check.offline import check_offline
from azkube.check.world import World
from azkube.operations.account import Account
from azkube.operations.audience import Audience
from azkube.operations.generate import NO_ID, as_manifest
from azkube.operations.importing.from_terraform import from_terraform
from azkube.operations.importing.manifest import Imported, manifest_of
from azkube.operations.importing.terraform_state import read_state
from azkube.operations.target import Target


async def import_cluster(
    target: Target,
    audience: Audience,
    *,
    group: str | None,
    name: str | None,
    state: str | None,
    subscription: str | None,
    tenant: str | None,
) -> Imported:
    known = target.account(subscription)
    account = replace(known, tenant=tenant or known.tenant or NO_ID, client=known.client or NO_ID)
    if state is None:
        imported = await _from_azure(target, account, group or "", name or "")
    else:
        imported = from_terraform(read_state(state), account, group, name)
        audience.note(
            "a state is as old as Terraform's last refresh: read the plan before you apply"
        )
    if account.tenant == NO_ID:
        audience.note(f"no tenant is known, so the manifest says {NO_ID}: `az login`, or --tenant")
    if imported.is_stopped:
        audience.note(
            "the cluster or a pool is stopped, so the node counts may not be those that it runs "
            "with: start it, and import again"
        )
    if _fails_the_check(imported):
        audience.note(
            "a setting is missing or has a value that these kinds do not take, so the manifest "
            "needs an edit: `azkube check --offline -f FILE` shows where"
        )
    return imported


def _fails_the_check(imported: Imported) -> bool:
    manifest = as_manifest(imported.items)
    return bool(manifest.problems) or any(
        each.severity == "error" for each in check_offline(World(manifest), ())
    )


async def _from_azure(target: Target, account: Account, group: str, name: str) -> Imported:
    from azkube.operations.importing.from_azure import find_in_azure

    if not account.subscription:
        raise UserError(
            "no subscription is known",
            fix="run `az login`, set AZURE_SUBSCRIPTION_ID, or give --subscription",
        )
    async with target.access() as access:
        azure = access.personal(account.subscription, account.cloud)
        found = await find_in_azure(azure.client, account.subscription, group, name)
    return manifest_of(found, account)
