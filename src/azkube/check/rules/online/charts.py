"""Whether each add-on's chart exists and renders, and its registry has every image of it."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from azkube.api.base import Json, Object
from azkube.api.go_template import NO_VALUE
from azkube.api.labels import DEFAULT_ADDON
from azkube.check.rule import At, Fault, Page
from azkube.workload.registry_names import nearest_tags, parse_image

if TYPE_CHECKING:
    from azkube.workload.helm_arguments import Release
    from azkube.workload.images import Use
    from azkube.workload.registry import Missing, Registries
    from azkube.workload.registry_mirrors import Mirrors
    from azkube.workload.rendering import Renderer

_LOG = logging.getLogger(__name__)
_UNKNOWN_PART_OF_IMAGE = re.compile(
    rf"(?i:image|registry|repo|hub|tag(?!s)|digest|version)\w*\"?:.*{NO_VALUE}"
)
_NOT_YET = "not all of its values are known yet"

CHART_NOT_FOUND = Page(
    "chart-not-found",
    "error",
    """An add-on's repository does not have that chart, or not in that version.

Helm would fail only after the machines are built. The finding names the nearest versions.""",
)
CHART_DOES_NOT_RENDER = Page(
    "chart-does-not-render",
    "error",
    """Helm refuses an add-on's chart with these values and this Kubernetes version.

The values are not YAML or break the chart's schema, or the chart's `kubeVersion` excludes the
cluster. A template's own failure is only a warning: it may look at what the cluster holds.""",
)
ADDON_IMAGE_NOT_FOUND = Page(
    "addon-image-not-found",
    "error",
    """A container image that an add-on runs is not in its registry.

Its pods would stay in `ImagePullBackOff`, and without its cloud provider or CNI a cluster never
comes up. The finding names the nearest tags. It is a warning if the pod may never run, or if a
place that the machines would also try could not be asked.""",
)
ADDON_NOT_CHECKED = Page(
    "addon-not-checked",
    "warning",
    """An add-on's chart or images could not be looked up.

There was no `helm`, no network or no answer in time, or the registry wants a sign-in. azkube asks
for images anonymously. Docker Hub answers alike for a private repository and a mistyped one.""",
)

Verdict = tuple[Page, Fault]


@dataclass(frozen=True)
class Addon:
    """A chart, or what a ClusterResourceSet holds, as one cluster gets it."""

    obj: Object = field(compare=False)
    release: "Release | None"
    objects: Sequence[Json]
    has_windows: bool
    kubernetes: str | None = field(compare=False)
    mirrors: "Mirrors" = field(compare=False)
    is_upgrade: bool = field(default=False, compare=False)

    @property
    def title(self) -> str:
        if self.release is None:
            return self.obj.ref
        return f"chart {self.release.chart} {self.release.version or ''}".strip()

    @property
    def at(self) -> At:
        return At(self.obj) / ("spec.chartName" if self.release else "spec.resources")

    @property
    def is_default(self) -> bool:
        return DEFAULT_ADDON in self.obj.metadata.labels

    @property
    def has_unknown_values(self) -> bool:
        """Such as those that a release keeps, or a field that is filled in only later."""
        return bool(self.release and NO_VALUE in self.release.values) or self._keeps_values

    @property
    def has_unknown_images(self) -> bool:
        """A blank in some other value is no excuse for an image that is missing."""
        values = self.release.values if self.release else ""
        return bool(_UNKNOWN_PART_OF_IMAGE.search(values)) or self._keeps_values

    @property
    def _keeps_values(self) -> bool:
        upgrade = self.release.options.get("upgrade", {}) if self.release else {}
        return self.is_upgrade and any(map(upgrade.get, ("reuseValues", "resetThenReuseValues")))


async def judge_addon(
    addon: Addon, renderer: "Renderer | None", registries: "Registries"
) -> list[Verdict]:
    from azkube.workload import images

    objects, release, later = addon.objects, addon.release, []
    if release:
        if renderer is None:
            fix = "put Helm 3 or 4 on PATH; `create` and `apply` offer to fetch it, and check then"
            return [_unknown(addon, "helm is not installed", fix)]
        rendered = await _render(addon, release, renderer, registries)
        if isinstance(rendered, tuple):
            return [rendered]
        objects = rendered
        installation = images.moved_calico(objects)
        if installation and (version := await renderer.version_of(release)):
            later = list(images.calico_uses(installation, version, release.values))
    users = defaultdict(list)
    for use in images.uses(objects, has_windows=addon.has_windows, is_upgrade=addon.is_upgrade):
        users[use.image].append(use)
    for use in later:
        users[use.image].append(use)
    surest = [min(each, key=lambda use: (use.doubt, use.has_secret)) for each in users.values()]
    answers = await asyncio.gather(*(_judge_image(addon, use, registries) for use in surest))
    unasked = defaultdict(list)
    for use, answer in zip(surest, answers, strict=True):
        if isinstance(answer, str):
            unasked[answer].append(use.image)
    fix = "see that the machines can pull it; AZKUBE_REGISTRY_MIRRORS names a mirror to ask"
    return [
        *(answer for answer in answers if isinstance(answer, tuple)),
        *(_unknown(addon, f"{why} ({', '.join(names)})", fix) for why, names in unasked.items()),
    ]


async def _render(
    addon: Addon, release: "Release", renderer: "Renderer", registries: "Registries"
) -> list[Json] | Verdict:
    from azkube.core.resource_set_sources import UnreadableObjects, objects_in
    from azkube.workload import rendering

    try:
        text = await renderer.render(release, addon.kubernetes, is_upgrade=addon.is_upgrade)
        return objects_in(text.encode())
    except UnreadableObjects as error:
        return _unknown(addon, f"what it renders was not understood: {error}", "see the chart")
    except rendering.Unavailable as error:
        return _unknown(addon, str(error), "check repoURL, the network and HTTPS_PROXY")
    except rendering.Unrenderable as error:
        is_sure = error.is_certain and not addon.has_unknown_values
        return CHART_DOES_NOT_RENDER, Fault(
            At(addon.obj) / "spec.valuesTemplate",
            f"{addon.title} does not render, so its images were not checked: {error}",
            _fix(addon, "mend the values, or choose another version of the chart"),
            None if is_sure else "warning",
        )
    except rendering.NoSuchChart:
        versions = await rendering.versions_on_offer(release, registries)
        near = ", ".join(nearest_tags(release.version or "", versions))
        fix = f"the nearest versions are {near}" if near else "check repoURL, chartName and version"
        at = At(addon.obj) / "spec.version" if near else addon.at
        cause = f"{release.repo_url} has no {addon.title}"
        return CHART_NOT_FOUND, Fault(at, cause, _fix(addon, fix))


async def _judge_image(addon: Addon, use: "Use", registries: "Registries") -> Verdict | str | None:
    """A text says why it is not known."""
    from azkube.workload.registry import NoAnswer, OutOfReach

    image = parse_image(use.image)
    said = f"{addon.title} runs {use.image} in {use.user}"
    if image is None:
        doubt = use.doubt or _NOT_YET * addon.has_unknown_values
        return _lacking(addon, f"{said}, which is no image name", "correct it", doubt)
    try:
        missing = await registries.look_up(image, addon.mirrors.endpoints(image))
    except OutOfReach as error:
        _LOG.debug("%s: %s", use.image, error)
        return None
    except NoAnswer as error:
        return str(error)
    if missing is None:
        return None
    doubt = use.doubt or _doubt(missing, use)
    if missing.tags is None:
        cause = f"{said}, and {image.host} has no repository {image.repository}"
        return _lacking(addon, cause, "correct the image's name, or push it there", doubt)
    if image.is_digest:
        cause = f"{said}, and {image.host} has no such digest"
        return _lacking(addon, cause, "pin a digest that exists, or push it there", doubt)
    near = ", ".join(nearest_tags(image.reference, missing.tags))
    cause = f"{said}, and {image.host} has no such tag" + f"; the nearest are {near}" * bool(near)
    fix = "name a tag that exists" + ", or pin another version of the chart" * bool(addon.release)
    return _lacking(addon, cause, fix, doubt)


def _doubt(missing: "Missing", use: "Use") -> str:
    if missing.tags is None and use.has_secret:
        return "the registry may show it to the pod's credential"
    return missing.doubt and f"the machines also try another place, and {missing.doubt}"


def _lacking(addon: Addon, cause: str, fix: str, doubt: str) -> Verdict:
    if addon.has_unknown_images:
        doubt = doubt or _NOT_YET
    cause += f" (this may do no harm: {doubt})" if doubt else ""
    fault = Fault(addon.at, cause, _fix(addon, fix), "warning" if doubt else None)
    return ADDON_IMAGE_NOT_FOUND, fault


def _fix(addon: Addon, fix: str) -> str:
    return fix + "; `azkube generate` prints this add-on, to edit and apply" * addon.is_default


def _unknown(addon: Addon, why: str, fix: str) -> Verdict:
    return ADDON_NOT_CHECKED, Fault(addon.at, f"{addon.title} was not fully checked: {why}", fix)
