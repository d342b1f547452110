"""Find the add-ons that a manifest brings by itself, in any usual way, and its machines' systems.

Objects are read as plain JSON, and with care: some are of kinds that nothing has validated.
"""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from azkube.api.labels import CLUSTER_NAME, LabelSelector
from azkube.api.paths import dig
from azkube.workload import cni

Json = dict[str, Any]

_INSTALLS = re.compile(
    r"\b(kubectl\b.*\b(apply|create)|helm\b.*\b(install|upgrade)|cilium\b.*\binstall)\b"
)


@dataclass(frozen=True)
class _Signs:
    in_text: Callable[[str], object]
    in_workload: Callable[[Json], object]


_CNI_SIGNS = _Signs(
    lambda text: cni.cni_named_in(text) and not cni.ADDS_TO_A_CNI.search(text), cni.cni_run_by
)


def _named(pattern: str) -> _Signs:
    return _Signs(re.compile(pattern).search, lambda workload: re.search(pattern, str(workload)))


_CLOUD_PROVIDER_SIGNS = _named("cloud-provider-azure|cloud-controller-manager")
_DISK_CSI_SIGNS = _named("azuredisk-csi|csi-azuredisk")
_KUBE_PROXY_SIGNS = _named("kube-proxy-windows|windows-kube-?proxy|kpng")


class Brought:
    """What the manifest installs on one cluster. Each answer names the object that does it."""

    def __init__(self, cluster: Json, control_plane: Json, objects: list[Json]) -> None:
        meta = cluster["metadata"]
        self._labels = {CLUSTER_NAME: meta["name"], **meta.get("labels", {})}
        self._objects = [
            each
            for each in objects
            if (dig(each, "metadata", "namespace") or "default") == meta["namespace"]
        ]
        self._by_ref = {_ref(each): each for each in reversed(self._objects)}
        groups = [
            each for each in self._objects if dig(each, "spec", "clusterName") == meta["name"]
        ]
        machines = [dig(control_plane, "spec", "machineTemplate", "spec"), *map(_spec, groups)]
        references = [dig(machine, "infrastructureRef") for machine in machines]
        references += [dig(machine, "bootstrap", "configRef") for machine in machines]
        self._machine_parts = [control_plane, *filter(None, map(self._find, references))]
        self._plane_parts = [control_plane, self._find(references[0]) or {}]

    def cloud_provider(self) -> str | None:
        return next(self._sources(_CLOUD_PROVIDER_SIGNS), None)

    def cni(self) -> str | None:
        configured = (
            _ref(part)
            for part in self._machine_parts
            for file in _kubeadm(part).get("files", [])
            if file["path"].startswith(cni.CONFIG_FOLDER)
        )
        return next(self._sources(_CNI_SIGNS), None) or next(configured, None)

    def cni_charts(self) -> dict[str, str]:
        """The HelmChartProxies that install a CNI, each with that CNI's name."""
        return {
            _ref(each): name
            for each in self._objects
            if each.get("kind") == "HelmChartProxy" and self._selects(each, if_empty=True)
            if _CNI_SIGNS.in_text(chart := each["spec"]["chartName"])
            and (name := cni.cni_named_in(chart))
        }

    def disk_csi(self) -> str | None:
        return next(self._sources(_DISK_CSI_SIGNS), None)

    def windows_kube_proxy(self) -> str | None:
        return next(self._sources(_KUBE_PROXY_SIGNS), None)

    def default_storage_class(self) -> str | None:
        for each in self._objects:
            if each.get("kind") == "ClusterResourceSet" and self._selects(each, if_empty=False):
                sources = filter(None, map(self._find, _items(each, "spec", "resources")))
                texts = (text for source in sources for text in _texts(source).values())
                if any(re.search(r"is-default-class\W+true", text) for text in texts):
                    return _ref(each)
        return None

    def windows(self) -> str | None:
        """The first template of Windows machines."""
        for part in self._machine_parts:
            if str(dig(_hardware(part), "osDisk", "osType")).lower() == "windows":
                return _ref(part)
        return None

    def has_flatcar(self, *, on_control_plane: bool = False) -> bool:
        return any(
            _kubeadm(part).get("format") == "ignition"
            or "flatcar" in str(dig(_hardware(part), "image")).lower()
            for part in (self._plane_parts if on_control_plane else self._machine_parts)
        )

    def azure_cni(self) -> str | None:
        """Spare addresses on a NIC are there for Azure CNI, which gives them to pods."""
        for part in self._machine_parts:
            for interface in _items(_spec(part), "networkInterfaces"):
                if isinstance(count := dig(interface, "privateIPConfigs"), int) and count > 1:
                    return _ref(part)
        return None

    def _sources(self, signs: _Signs) -> Iterator[str]:
        for each in self._objects:
            if each.get("kind") == "HelmChartProxy":
                if self._selects(each, if_empty=True) and signs.in_text(each["spec"]["chartName"]):
                    yield _ref(each)
            elif each.get("kind") == "ClusterResourceSet" and self._selects(each, if_empty=False):
                resources = _items(each, "spec", "resources")
                if any(self._resource_holds(resource, signs) for resource in resources):
                    yield _ref(each)
        for part in self._machine_parts:
            if self._boot_installs(_kubeadm(part), signs):
                yield _ref(part)

    def _selects(self, addon: Json, *, if_empty: bool) -> bool:
        try:
            selector = LabelSelector.model_validate(dig(addon, "spec", "clusterSelector") or {})
        except ValueError:
            return False
        return if_empty if selector.is_empty else selector.matches(self._labels)

    def _resource_holds(self, reference: Json, signs: _Signs) -> bool:
        if source := self._find(reference):
            return any(_runs(text, signs) for text in _texts(source).values())
        return bool(signs.in_text(str(dig(reference, "name"))))

    def _boot_installs(self, spec: Json, signs: _Signs) -> bool:
        files = [self._content(file) for file in spec.get("files", [])]
        commands = [*spec.get("preKubeadmCommands", []), *spec.get("postKubeadmCommands", [])]
        lines = "\n".join([*commands, *files]).replace("\\\n", " ").splitlines()
        installs = (line for line in lines if _INSTALLS.search(line))
        return any(
            signs.in_text(line) for line in installs if not line.lstrip().startswith("#")
        ) or (any(_runs(text, signs) for text in files))

    def _content(self, file: Json) -> str:
        content: str = file.get("content", "")
        if source := dig(file, "contentFrom", "secret"):
            content = _texts(self._find({"kind": "Secret", **source}) or {}).get(source["key"], "")
        return _decoded(content) if file.get("encoding") == "base64" else content

    def _find(self, reference: object) -> Json | None:
        wanted = f"{dig(reference, 'kind')}/{dig(reference, 'name')}"
        return self._by_ref.get(wanted)


def _runs(manifest: str, signs: _Signs) -> bool:
    """Whether these Kubernetes objects run the add-on. A policy that only names it does not."""
    if "DaemonSet" not in manifest and "Deployment" not in manifest:
        return False
    try:
        documents = list(yaml.load_all(manifest, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except (yaml.YAMLError, RecursionError):
        return bool(signs.in_text(manifest))
    return any(
        dig(each, "kind") in ("DaemonSet", "Deployment")
        and dig(each, "metadata", "name")
        and signs.in_workload(each)
        for document in documents
        for each in (
            document if isinstance(document, list) else [document, *_items(document, "items")]
        )
    )


def _texts(source: Json) -> dict[str, str]:
    data: dict[str, str] = source.get("data", {})
    return {k: _decoded(v) for k, v in data.items()} if source.get("kind") == "Secret" else data


def _decoded(text: str) -> str:
    with suppress(ValueError):
        return base64.b64decode(text).decode(errors="replace")
    return ""


def _spec(holder: Json) -> Any:
    return dig(holder, "spec", "template", "spec") or holder.get("spec")


def _hardware(part: Json) -> Any:
    return dig(part, "spec", "template") if part.get("kind") == "AzureMachinePool" else _spec(part)


def _kubeadm(part: Json) -> Json:
    if str(part.get("kind")).startswith("KubeadmConfig"):
        return _spec(part) or {}
    return dig(part, "spec", "kubeadmConfigSpec") or {}


def _ref(each: Json) -> str:
    return f"{each.get('kind')}/{dig(each, 'metadata', 'name')}"


def _items(value: object, *path: str) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []
