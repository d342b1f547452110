"""The fields of a KubeadmConfigSpec that cannot be honoured, so that none is silently dropped."""

from collections.abc import Iterator
from typing import Any

from azkube.api.errors import UserError
from azkube.api.kubeadm import KubeadmConfigSpec
from azkube.core.bootstrap.file_templates import template_faults
from azkube.core.bootstrap.kubeadm import FIRST_V1BETA3, FIRST_V1BETA4, Json, minor_version

_FIRST_P384 = (1, 34)
_ONLY_IN_V1BETA4 = {
    "extraEnvs",
    "imagePullSerial",
    "certificateValidityPeriodDays",
    "kubeletHealthCheckSeconds",
    "kubernetesAPICallSeconds",
    "etcdAPICallSeconds",
}


def unsupported(spec: KubeadmConfigSpec, version: str | None = None) -> list[UserError]:
    """One error for each such field; its `field` is the path within the spec.

    With the machine's Kubernetes `version`, also what that version's kubeadm has no place for.
    """
    written = spec.to_json()
    found = [*_not_built(written), *template_faults(written, version)]
    if version:
        found += _too_new(written, minor_version(version))
    return [
        UserError(
            f"{path} is not supported", field=path, cause=cause, fix=fix, reason="Unsupported"
        )
        for path, cause, fix in found
    ]


def _not_built(spec: Json) -> Iterator[tuple[str, str, str]]:
    if spec.get("format") == "ignition":
        from azkube.core.bootstrap.ignition.refusals import refusals  # Few manifests need it.

        yield from refusals(spec)
    elif spec.get("ignition"):
        yield "ignition", "the format is cloud-config", "set format: ignition, or remove it"


def _too_new(spec: Json, minor: tuple[int, int]) -> Iterator[tuple[str, str, str]]:
    if minor < FIRST_V1BETA3:
        yield "version", "its kubeadm is older than 1.22", "choose a newer Kubernetes version"
    algorithm = spec.get("clusterConfiguration", {}).get("encryptionAlgorithm", "RSA-2048")
    needed = _FIRST_P384 if algorithm == "ECDSA-P384" else FIRST_V1BETA4
    if algorithm != "RSA-2048" and minor < needed:
        yield _needs("clusterConfiguration.encryptionAlgorithm", algorithm, needed)
    if minor >= FIRST_V1BETA4:
        return
    timeouts = spec.get("joinConfiguration", {}).get("timeouts", {})
    if {"discoverySeconds", "tlsBootstrapSeconds"} <= timeouts.keys():
        path = "joinConfiguration.timeouts.discoverySeconds"
        yield _needs(path, "this apart from tlsBootstrapSeconds", FIRST_V1BETA4)
    for section in ("clusterConfiguration", "initConfiguration", "joinConfiguration"):
        for path, key, value in _fields(section, spec.get(section, {})):
            if key in _ONLY_IN_V1BETA4 and value != []:
                yield _needs(path, "this field", FIRST_V1BETA4)
            elif key in ("extraArgs", "kubeletExtraArgs") and _repeats_a_name(value):
                yield _needs(path, "the same argument twice", FIRST_V1BETA4)


def _needs(path: str, what: str, minor: tuple[int, int]) -> tuple[str, str, str]:
    first = f"{minor[0]}.{minor[1]}"
    return path, f"kubeadm takes {what} only from {first}", f"remove it, or use {first} or newer"


def _repeats_a_name(arguments: list[Json]) -> bool:
    return len({argument["name"] for argument in arguments}) < len(arguments)


def _fields(path: str, section: Json) -> Iterator[tuple[str, str, Any]]:
    for key, value in section.items():
        yield f"{path}.{key}", key, value
        if isinstance(value, dict):
            yield from _fields(f"{path}.{key}", value)
