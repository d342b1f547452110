"""The two targets of an operation: Azure, and the sandbox, which below `cli` is one more cloud."""

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from azkube.api.errors import UserError
from azkube.arm.clouds import PUBLIC, Cloud
from azkube.arm.errors import NoCredential
from azkube.arm.identities import ClientSecret, personal_identity
from azkube.arm.settings import Settings
from azkube.cli.options import Options, duration
from azkube.cli.places import home, home_of, state_file
from azkube.cli.resetting import note_home
from azkube.cli.sandboxing import running_sandbox, runs_real_kubernetes, sandbox, workload_proxy
from azkube.manifest.variables import variables_from
from azkube.operations.account import Account, find_account
from azkube.operations.audience import Audience
from azkube.operations.target import Target
from azkube.runtime.clock import Clock, Timing
from azkube.sandbox.control import SUBSCRIPTION, TENANT, Info

if TYPE_CHECKING:
    from azkube.operations.choices import Choices
    from azkube.provider.access import AzureAccess
    from azkube.workload.helm import Installer

_TOKEN_TTL = "AZKUBE_BOOTSTRAP_TOKEN_TTL"
_REAL_JOIN_LIMIT = 120.0


def target_of(options: Options, audience: Audience, env_file: Path | None = None) -> Target:
    return (_Sandbox if options.sandbox else _Azure)(options, audience, env_file)


def require_own_credential(options: Options, choices: "Choices") -> None:
    """Say that there is none before the slow imports, for a command that can use no other."""
    if not options.sandbox:
        try:
            personal_identity(os.environ)
        except NoCredential as error:
            home_of(options).require_same_cloud()
            # A mistake in the command comes first.
            choices.completed_by(os.environ).checked()
            find_account(os.environ, choices.subscription)
            raise UserError(error.message, fix=error.fix) from error


class _Base:
    def __init__(self, options: Options, audience: Audience, env_file: Path | None) -> None:
        self.home = home_of(options)
        self.state = state_file(options)
        self.env_file = env_file
        self.variables: Mapping[str, str] = variables_from(env_file)
        self._options = options
        self._audience = audience

    def workload_proxy(self) -> str | None:
        return workload_proxy(self._options)

    def helm(self) -> Path | None:
        from azkube.workload.programs import find_helm

        return find_helm(home())

    def token_life(self) -> timedelta:
        text = self.variables.get(_TOKEN_TTL, "").strip() or "15m"
        seconds = duration(text)
        # Expiry is kept to the second, and a token is renewed well before it.
        if not 5 <= seconds <= 365 * 24 * 3600:
            raise UserError(
                f"{_TOKEN_TTL} is {text!r}, which is not a duration from 5s to 8760h",
                state="nothing was changed",
                fix="write it as in 90s, 15m or 1h30m, or unset it",
            )
        return timedelta(seconds=seconds)


class _Azure(_Base):
    name = "Azure"

    def account(self, subscription: str | None) -> Account:
        return find_account(self.variables, subscription)

    def access(self) -> "AzureAccess":
        from azkube.provider.access import AzureAccess

        return AzureAccess(self.variables, Clock(), notify=self._audience.note)

    def timing(self) -> Timing:
        return Timing()

    def has_restarted(self) -> bool:
        return False

    def reaches(self, url: str) -> bool:
        return True

    async def installer(self, *, is_needed: bool) -> "Installer":
        from azkube.workload.helm import HelmInstaller
        from azkube.workload.programs import HELM_VERSION, fetch_helm, find_helm

        helm = find_helm(home())
        if helm is None and is_needed:
            self._audience.confirm(
                f"Add-ons need helm, which is not on PATH. Fetch helm {HELM_VERSION} "
                f"from conda-forge into {home()}?",
                otherwise="put Helm 3 or 4 on PATH",
            )
            self._audience.note(f"fetching helm {HELM_VERSION}")
            helm = await fetch_helm(home())
        return HelmInstaller(helm or Path("helm"))


class _Sandbox(_Base):
    """Starts the sandbox when Azure is first needed, and reads no credential of the person's."""

    name = "the sandbox"

    @cached_property
    def _info(self) -> Info:
        info = running_sandbox()
        note_home(self._options)
        return info

    def account(self, subscription: str | None) -> Account:
        return Account(subscription or SUBSCRIPTION, TENANT, "", PUBLIC.name, "")

    def access(self) -> "AzureAccess":
        from azkube.provider.access import AzureAccess, Override

        info = self._info
        cloud = Cloud(
            PUBLIC.name, info.endpoint, info.endpoint, "cloudapp.azure.test", str(info.ca_file)
        )
        identity = ClientSecret(info.tenant, info.client_id, info.client_secret)
        return AzureAccess(
            {},
            Clock(),
            Settings().faster(info.speed),
            notify=self._audience.note,
            override=Override(cloud, identity, info.subscription),
        )

    def timing(self) -> Timing:
        timing = Timing().scaled(self._info.speed)
        if runs_real_kubernetes():  # Its programs start no sooner for the sandbox's speed.
            return replace(timing, join_limit=max(timing.join_limit, _REAL_JOIN_LIMIT))
        return timing

    def reaches(self, url: str) -> bool:
        from azkube.workload.registry_names import is_loopback

        return self.variables.get("AZKUBE_SANDBOX_CHARTS") == "fetch" or is_loopback(url)

    def has_restarted(self) -> bool:
        """Perhaps on other ports, or at another speed. One that was stopped is left so."""
        with sandbox() as simulator:
            before, self._info = self._info, simulator.info() or self._info
        return before != self._info

    async def installer(self, *, is_needed: bool) -> "Installer":
        from azkube.cli.installing import SandboxInstaller

        if is_needed and not runs_real_kubernetes():
            self._audience.note("the sandbox only records add-ons: Helm is not run")
        elif is_needed and self.variables.get("AZKUBE_SANDBOX_CHARTS") != "fetch":
            self._audience.note(
                "the sandbox installs charts from loopback, and only records others "
                "unless AZKUBE_SANDBOX_CHARTS=fetch"
            )
        return SandboxInstaller(self.reaches)
