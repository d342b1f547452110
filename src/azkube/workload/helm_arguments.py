"""A release, and the `helm` command lines for it. Nothing a person wrote can become a flag."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from azkube.api.errors import UserError

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NO_HELM_FLAG = {
    "install.includeCRDs": "helm installs a chart's CRDs anyway, outside the release",
    "upgrade.recreate": "Helm no longer restarts pods on an upgrade",
}
_INSTALL_FLAGS = {
    "disableHooks": "--no-hooks",
    "wait": "--wait",
    "waitForJobs": "--wait-for-jobs",
    "timeout": "--timeout",
    "dependencyUpdate": "--dependency-update",
    "skipCRDs": "--skip-crds",
    "options": "--render-subchart-notes",  # Upstream's JSON name for SubNotes.
    "disableOpenAPIValidation": "--disable-openapi-validation",
    "atomic": "--atomic",
    "takeOwnership": "--take-ownership",
    "install.createNamespace": "--create-namespace",
    "upgrade.force": "--force",
    "upgrade.resetValues": "--reset-values",
    "upgrade.reuseValues": "--reuse-values",
    "upgrade.resetThenReuseValues": "--reset-then-reuse-values",
    "upgrade.maxHistory": "--history-max",
    "upgrade.cleanupOnFail": "--cleanup-on-fail",
}
_UNINSTALL_FLAGS = {
    "disableHooks": "--no-hooks",
    "wait": "--wait",
    "timeout": "--timeout",
    "uninstall.keepHistory": "--keep-history",
    "uninstall.description": "--description",
}
_RENAMED_IN_HELM_4 = {"--atomic": "--rollback-on-failure", "--force": "--force-replace"}
# It tunes a long-lived Helm client, and changes nothing about a release.
_KNOWN = {*_INSTALL_FLAGS, *_UNINSTALL_FLAGS, "enableClientCache"}


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str
    repo_url: str
    chart: str
    version: str | None = None
    values: str = field(default="", repr=False)
    options: Mapping[str, Any] = field(default_factory=dict)
    """A HelmChartProxy's `spec.options`, as JSON."""
    registry_config: str = field(default="", repr=False)
    """Logins to OCI registries, as a Docker `config.json`."""
    ca: str = field(default="", repr=False)
    """PEM of the CAs to trust for the repository."""
    skips_tls_check: bool = False


def problems(release: Release) -> list[UserError]:
    """What cannot be handed to helm. Each error's `field` is a path in a HelmChartProxy."""
    return [
        UserError(f"{path} cannot be used", field=path, cause=cause, fix=fix, reason="Unsupported")
        for path, cause, fix in _problems(release)
    ]


def _problems(release: Release) -> Iterator[tuple[str, str, str]]:
    rule = "lower-case letters, digits and dashes"
    if not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", release.name) or len(release.name) > 53:
        yield "spec.releaseName", f"Helm refuses {release.name!r}", f"use up to 53 {rule}"
    if not re.fullmatch(_LABEL, release.namespace):
        yield "spec.namespace", f"{release.namespace!r} is no namespace", f"use {rule}"
    if not re.fullmatch(r"\w[\w.+-]*(/\w[\w.+-]*)*", release.chart):
        yield "spec.chartName", f"{release.chart!r} is no chart name", "name it as its index does"
    if not re.fullmatch(r"(https?|oci)://[^/@\s\0]+(/[^\s\0]*)?", release.repo_url):
        cause = "it is not an https://, http:// or oci:// address without a user and password"
        yield "spec.repoURL", cause, "put a registry's login under spec.credentials"
    if not (release.version or "").isprintable():
        yield "spec.version", f"{release.version!r} is no version", "write it as 1.2.3"
    for path, value in _flat(release.options).items():
        if value and path not in _KNOWN:
            cause = _NO_HELM_FLAG.get(path, "azkube does not pass this option to helm")
            yield f"spec.options.{path}", cause, "remove it"


def install_arguments(release: Release, helm_major: int) -> list[str]:
    options = {"install.createNamespace": True, **_flat(release.options)}
    # Given no values, helm would keep the last ones. What a manifest drops must go.
    if not (options.get("upgrade.reuseValues") or options.get("upgrade.resetThenReuseValues")):
        options["upgrade.resetValues"] = True
    flags = _flags(options, _INSTALL_FLAGS)
    if helm_major >= 4:
        # Apply as Helm 3 does: an operator that fills in its own object would otherwise own
        # those fields, and the next upgrade would end in a conflict.
        flags = [*(_RENAMED_IN_HELM_4.get(flag, flag) for flag in flags), "--server-side=false"]
    if release.version:
        flags.append(f"--version={release.version}")
    chart = release.chart
    if release.repo_url.startswith("oci://"):
        chart = f"{release.repo_url.rstrip('/')}/{chart}"
    else:
        flags.append(f"--repo={release.repo_url}")
    flags += ["--values=-", f"--namespace={release.namespace}"]
    return ["upgrade", "--install", *flags, "--", release.name, chart]


def uninstall_arguments(release: Release) -> list[str]:
    flags = _flags(_flat(release.options), _UNINSTALL_FLAGS)
    return ["uninstall", *flags, f"--namespace={release.namespace}", "--", release.name]


def _flags(options: Mapping[str, Any], names: Mapping[str, str]) -> list[str]:
    chosen = [(flag, options.get(path, False)) for path, flag in names.items()]
    return [
        flag if value is True else f"{flag}={value}" for flag, value in chosen if value is not False
    ]


def _flat(options: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in options.items():
        flat |= _flat(value, f"{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat
