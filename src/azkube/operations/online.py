"""Signing in for each cluster of a check, and handing the online rules what they may ask."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from azkube.api.azure.cluster import AzureCluster
from azkube.api.azure.managed_control_plane import AzureManagedControlPlane
from azkube.api.errors import UserError
from azkube.arm.errors import ArmError, AzureError, ErrorClass, NoCredential, SignInError
from azkube.arm.inquiry import Inquiry
from azkube.arm.session import Azure
from azkube.check.at_rest import at_rest
from azkube.check.clusters import ClusterView
from azkube.check.findings import Finding
from azkube.check.online import NOT_CHECKED, judge_sites
from azkube.check.reporting import report
from azkube.check.rule import At, Fault, Page
from azkube.check.rules.online.subscription import CANNOT_SIGN_IN, UNUSABLE_SUBSCRIPTION
from azkube.check.sites import Command, Site
from azkube.check.survey import Baseline, has_work, survey
from azkube.check.survey_aks import survey_aks
from azkube.check.world import World
from azkube.provider.access import AzureAccess
from azkube.runtime.objects import Objects, key_of

if TYPE_CHECKING:
    from azkube.provider.aso.embedded import Holder

_Holder = AzureCluster | AzureManagedControlPlane
_SIGN_IN_SECONDS = 20
_FIRST_ANSWER_SECONDS = 8
_ACCESS_FIELDS = {"location", "subscription_id", "identity_ref", "azure_environment"}


@dataclass(frozen=True)
class _Places:
    """Where a finding on signing in is shown."""

    reference: At
    credential: At
    subscription: At


class OnlineCheck:
    def __init__(
        self,
        world: World,
        access: AzureAccess,
        command: Command,
        ignored: Collection[str],
        baseline: Baseline | None = None,
    ) -> None:
        self._world = world
        self._access = access
        self._command: Command = command
        self._ignored = ignored
        self._baseline = baseline
        self._inquiries: dict[Azure, Inquiry] = {}
        self._findings: list[Finding] = []
        self._told: set[tuple[str, str]] = set()

    async def run(self, clusters: Iterable[ClusterView]) -> list[Finding]:
        kinds = ("AzureClusterIdentity", "Secret")
        credentials = (obj for kind in kinds for obj in self._world.all_named(kind))
        try:
            async with Objects.scratch(credentials) as objects:
                sites = await asyncio.gather(*(self._site(view, objects) for view in clusters))
            found = await judge_sites(list(filter(None, sites)), self._world, self._ignored)
        finally:
            for inquiry in self._inquiries.values():
                inquiry.close()
        return [*self._findings, *found]

    async def _site(self, view: ClusterView, objects: Objects) -> Site | None:
        obj, world, baseline = view.infrastructure, self._world, self._baseline
        if isinstance(obj, AzureCluster):
            if baseline and not has_work(view.cluster, obj, world, baseline):
                return None
            if inquiry := await self._open(*self._way_to(obj, objects)):
                # A name that no id can hold is for the offline rules to tell.
                with suppress(ValueError):
                    return survey(view.cluster, obj, world, inquiry, self._command, baseline)
        elif isinstance(plane := view.control_plane, AzureManagedControlPlane):
            with suppress(ValueError):
                return await self._managed(
                    view,
                    *self._way_to(plane, objects),
                    lambda inquiry: survey_aks(view, plane, inquiry, self._command),
                )
        elif holders := _aso_holders(view):
            from azkube.check.survey_aso import survey_aso
            from azkube.provider.aso import credentials as aso

            at, namespace = At(holders[0]) / "spec.resources", view.cluster.namespace
            try:
                return await self._managed(
                    view,
                    _Places(at, at, at),
                    lambda: aso.sign_in(namespace, holders, objects, self._access),
                    lambda inquiry: survey_aso(view, inquiry, self._command),
                )
            except UserError as error:
                self._pass_over(at, error.cause or error.what, error.fix)
            except ValueError as error:
                self._pass_over(at, str(error), "correct it")
        elif obj and obj.KIND.startswith("AzureASO") and not view.cluster.spec.topology:
            why = "azkube would not run these embedded resources"
            self._pass_over(At(obj) / "spec.resources", why, "`azkube plan` tells what it refuses")
        elif view.cluster.spec.topology:
            why = "the objects that its topology stands for are not known"
            self._pass_over(At(view.cluster) / "spec", why, "check it with its class and templates")
        return None

    async def _managed(
        self,
        view: ClusterView,
        places: _Places,
        connect: Callable[[], Azure],
        site_of: Callable[[Inquiry], Site],
    ) -> Site | None:
        if self._baseline and key_of(view.cluster) in self._baseline.unedited:
            try:
                # Whatever is wrong here is told below.
                with suppress(UserError, ValueError):
                    if site := await at_rest(site_of(self._inquiry(connect()))):
                        return site
            except ArmError as error:  # It has been retried already.
                self._explain(places, error)
                return None
        inquiry = await self._open(places, connect)
        return site_of(inquiry) if inquiry else None

    def _inquiry(self, azure: Azure) -> Inquiry:
        return self._inquiries.setdefault(azure, Inquiry(azure))

    def _way_to(self, obj: _Holder, objects: Objects) -> tuple[_Places, Callable[[], Azure]]:
        at = At(obj) / "spec.identityRef"
        places = _Places(at, self._identity(obj) or at, At(obj) / "spec.subscriptionID")
        return places, lambda: self._access.for_cluster(_as_azure_cluster(obj), objects)

    async def _open(self, places: _Places, connect: Callable[[], Azure]) -> Inquiry | None:
        """None, with the reason told, unless the cluster's subscription answers."""
        at = places.reference
        try:
            azure = connect()
            inquiry = self._inquiry(azure)
        except UserError as error:
            self._cannot_ask(at, ": ".join(filter(None, (error.what, error.cause))), error.fix)
            return None
        except ValueError:
            return None
        try:
            state = await inquiry.once("first", lambda: self._first_contact(inquiry))
        except TimeoutError:
            self._cannot_ask(at, "Azure did not answer", "check the network and HTTPS_PROXY")
        except ArmError as error:
            self._explain(places, error)
        else:
            if state not in ("Disabled", "Deleted", "Warned"):
                return inquiry
            cause = f"the subscription {azure.subscription} is {state}, and so takes no writes"
            fault = Fault(places.subscription, cause, "reactivate it, or use another")
            self._tell(UNUSABLE_SUBSCRIPTION, fault)
        return None

    async def _first_contact(self, inquiry: Inquiry) -> str | None:
        """The subscription's state. A check does not wait for a network that may come back."""
        is_patient = self._command != "check"
        async with asyncio.timeout(None if is_patient else _SIGN_IN_SECONDS):
            await inquiry.azure.sign_in(retry=is_patient)
        try:
            async with asyncio.timeout(None if is_patient else _FIRST_ANSWER_SECONDS):
                return (await inquiry.get(inquiry.subscription) or {}).get("state")
        except AzureError as error:
            # Roles on a group may be enough for all else.
            if error.kind is ErrorClass.FORBIDDEN:
                return None
            raise

    def _explain(self, places: _Places, error: ArmError) -> None:
        at, answer = places.reference, error if isinstance(error, AzureError) else None
        is_refusal = isinstance(error, SignInError) and not isinstance(error, NoCredential)
        if answer and "Subscription" in answer.code and not error.transient:
            fix = error.fix or "check the subscription id"
            self._tell(UNUSABLE_SUBSCRIPTION, Fault(places.subscription, str(error), fix))
        elif (is_refusal and not error.transient) or (answer and answer.kind is ErrorClass.TOKEN):
            self._tell(CANNOT_SIGN_IN, Fault(places.credential, str(error), error.fix))
        else:
            self._cannot_ask(at, str(error), error.fix or "try again later")

    def _identity(self, obj: _Holder) -> At | None:
        ref = obj.spec.identity_ref
        if ref is None:
            return None
        found = self._world.find(
            "AzureClusterIdentity", ref.namespace or obj.namespace, ref.name or ""
        )
        return At(found) / "spec" if found else None

    def _cannot_ask(self, at: At, why: str, fix: str) -> None:
        if self._command == "check":
            self._pass_over(at, why, f"{fix}; or check with --offline")
        else:
            self._tell(CANNOT_SIGN_IN, Fault(at, why, fix))

    def _pass_over(self, at: At, why: str, fix: str) -> None:
        self._tell(NOT_CHECKED, Fault(at, f"the online rules were not checked: {why}", fix))

    def _tell(self, page: Page, fault: Fault) -> None:
        """Once, however many clusters share the credential."""
        if (page.name, fault.cause) not in self._told:
            self._told.add((page.name, fault.cause))
            self._findings += report(page, [fault], self._world, self._ignored)


def _aso_holders(view: ClusterView) -> "list[Holder]":
    from azkube.check.survey_aso import holders_of

    return holders_of(view)


def _as_azure_cluster(obj: _Holder) -> AzureCluster:
    if isinstance(obj, AzureCluster):
        return obj
    spec = obj.spec.model_dump(include=_ACCESS_FIELDS, by_alias=True, exclude_none=True)
    return AzureCluster.from_json({"metadata": obj.metadata.to_json(), "spec": spec})
