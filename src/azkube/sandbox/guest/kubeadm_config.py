"""Reads kubeadm's configuration, in which v1beta3 and v1beta4 spell the same things apart."""

import re
from typing import Any
from urllib.parse import urlsplit

from azkube.sandbox.guest.cloud import Json
from azkube.sandbox.guest.cloud_config import read_yaml
from azkube.sandbox.guest.instance import BootError
from azkube.sandbox.nested import dig

_API_VERSIONS = ("kubeadm.k8s.io/v1beta3", "kubeadm.k8s.io/v1beta4")
_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DEFAULT_PORT = 6443


def documents(files: dict[str, bytes], path: str) -> dict[str, Json]:
    """The documents of a configuration file, by kind."""
    if path not in files:
        raise BootError(f'error: unable to read config from "{path}": no such file or directory')
    by_kind = {each.get("kind", ""): each for each in read_yaml(files[path], f"error: {path}")}
    for kind in ("ClusterConfiguration", "InitConfiguration", "JoinConfiguration"):
        if kind in by_kind and by_kind[kind].get("apiVersion") not in _API_VERSIONS:
            raise BootError(f"error: {kind} in {path} has an apiVersion that kubeadm does not know")
    return by_kind


def kubelet_args(configuration: Json) -> dict[str, str]:
    return extra_args(
        configuration, configuration.get("nodeRegistration") or {}, "kubeletExtraArgs"
    )


def extra_args(configuration: Json, section: Json, key: str = "extraArgs") -> dict[str, str]:
    args = section.get(key) or {}
    modern = configuration["apiVersion"].endswith("v1beta4")
    if args and isinstance(args, list) != modern:
        form = "a list of name and value" if modern else "a map"
        raise BootError(f"error: {key} must be {form} in {configuration['apiVersion']}")
    return {each["name"]: each["value"] for each in args} if modern else args


def check_stored(settings: Json, kubeadm: str) -> None:
    """What the kubeadm of a joining machine makes of the cluster's ClusterConfiguration."""
    known = _API_VERSIONS if minor(kubeadm) >= 31 else _API_VERSIONS[:1]
    if settings.get("apiVersion") not in known:
        raise BootError(f"[preflight] kubeadm {kubeadm} does not know kubeadm-config's apiVersion")


def seconds(duration: Any, default: float) -> float:
    parts = re.findall(r"([\d.]+)(ms|h|m|s)", str(duration or ""))
    return sum(float(count) * _UNITS[unit] for count, unit in parts) if parts else default


def discovery_timeout(join: Json) -> float:
    return seconds(dig(join, "timeouts", "discovery") or dig(join, "discovery", "timeout"), 300)


def split_endpoint(endpoint: str) -> tuple[str, int]:
    parts = urlsplit(f"//{endpoint}")
    return parts.hostname or "", parts.port or _DEFAULT_PORT


def bind_port(section: Json | None) -> int:
    return int(dig(section, "localAPIEndpoint", "bindPort") or _DEFAULT_PORT)


def minor(version: str) -> int:
    return int(version.split(".")[1])
