"""Whether the subscription can be used at all, and for these resources in this location."""

from collections.abc import AsyncIterator, Iterator

from azkube.arm.errors import ArmError
from azkube.arm.resource import Mode
from azkube.check.online import NOT_CHECKED, online_rule
from azkube.check.rule import Fault, Page
from azkube.check.sites import Site, sites
from azkube.manifest.structure import closest

__all__ = ["NOT_CHECKED"]

CANNOT_SIGN_IN = Page(
    "cannot-sign-in",
    "error",
    """The cluster's credential does not sign in to Azure.

The finding quotes Microsoft Entra's answer, such as a wrong or expired secret. With no credential
at all, or no network, `check` only warns with `not-checked`; `plan` and `apply` cannot go on.""",
)
UNUSABLE_SUBSCRIPTION = Page(
    "unusable-subscription",
    "error",
    """The subscription does not exist for this credential, or is disabled.

Azure answers the same for a mistyped id and for a subscription in which the credential has no
role.""",
)


@online_rule("location-not-offered", on=sites)
async def location_not_offered(site: Site) -> AsyncIterator[Fault]:
    """Azure offers this subscription no virtual machines in the location.

    The name is mistyped, or belongs to another cloud. For a region that the subscription has, an
    empty list of sizes proves nothing, and gives `not-checked`.
    """
    if not (site.is_changing or site.growing) or await site.sizes():
        return
    regions = await site.inquiry.locations()
    if site.location in regions:
        raise ArmError(
            f"Azure lists no VM size in {site.location}, so sizes, quota and images are unknown",
            fix="see that the credential may read the subscription, and that the region is open "
            "to it",
        )
    near = closest(site.location, regions, cutoff=0.7)
    yield Fault(
        site.at / "location",
        f"Azure offers this subscription no virtual machines in {site.location!r}",
        f"did you mean {near}?" if near else "`az account list-locations` shows the names",
    )


@online_rule("provider-not-registered", on=sites)
async def provider_not_registered(site: Site) -> AsyncIterator[Fault]:
    """A resource provider that the cluster needs is not registered in the subscription.

    Azure refuses the first resource of that provider with `MissingSubscriptionRegistration`. A new
    subscription has few registered, and azkube registers none by itself.
    """
    for namespace in sorted(set(_namespaces(site))):
        if await site.inquiry.provider_state(namespace) in ("NotRegistered", "Unregistered"):
            yield Fault(
                site.account_at or site.at / "subscriptionID",
                f"the subscription is not registered to use {namespace}",
                f"run `az provider register --namespace {namespace} "
                f"--subscription {site.group.subscription}`",
            )


def _namespaces(site: Site) -> Iterator[str]:
    if site.growing:
        yield from ("Microsoft.Compute", "Microsoft.Network")
    for resource, _ in site.resources:
        namespace = resource.id.type.partition("/")[0]
        # Those two need no registration.
        is_built_in = namespace in ("Microsoft.Resources", "Microsoft.Authorization")
        if resource.mode is not Mode.REFERENCE and not is_built_in:
            yield "Microsoft.ManagedIdentity" if "identity" in namespace.lower() else namespace
