"""An installation as the person sees it: printed, or shown, agreed to and applied."""

from collections import Counter
from dataclasses import replace

from azkube.api.errors import UserError
from azkube.cli import output
from azkube.cli.options import Format, Options
from azkube.cli.places import kubernetes_home
from azkube.cli.terminal import Terminal
from azkube.manager.install.bundle import bundle
from azkube.manager.install.changes import CRD, Change
from azkube.manager.install.installer import Installation, install, plan_installation
from azkube.manager.install.settings import DEFAULT_IMAGE, Settings
from azkube.manifest.dump import dump
from azkube.store.kubernetes.api import KubeApi

_SIGNS = {"create": "+", "update": "~", "replace": "!", "delete": "-"}


def settings_of(options: Options, controllers: str | None) -> Settings:
    return Settings(
        sandbox=options.sandbox,
        provider_only=controllers == "provider",
        namespace=options.system_namespace,
    )


def print_installation(options: Options, settings: Settings) -> None:
    objects = bundle(settings)
    if options.format is Format.JSON:
        output.data({"apiVersion": "v1", "kind": "List", "items": objects}, options.format)
    else:
        output.verbatim(dump(objects))
    output.note(
        "printed only: no cluster was read or changed. With --kubeconfig FILE, install looks for "
        "CAPZ and for other projects' CRDs first, which kubectl does not."
    )
    note_image(settings)


def note_image(settings: Settings) -> None:
    if settings.deployed and settings.image in (None, DEFAULT_IMAGE):
        output.note(
            f"the manager's image is {DEFAULT_IMAGE}, which no registry has. Build the "
            "Dockerfile, push the image, and name it with --image."
        )


async def apply_installation(
    options: Options, settings: Settings, *, choose_mode: bool, replace_crds: bool, dry_run: bool
) -> None:
    async with kubernetes_home(options).connected() as api:
        planned = await plan_installation(
            api, settings, choose_mode=choose_mode, replace_crds=replace_crds
        )
        _show(api, planned)
        note_image(planned.settings)
        if planned.settings.image not in (settings.image, DEFAULT_IMAGE):
            output.note(f"the manager keeps its image, {planned.settings.image}; see --image.")
        if planned.changes and not dry_run:
            Terminal(options).confirm("Make these changes?", "use --dry-run or --print")
            await install(api, planned)
    if not planned.changes:
        text = "azkube is installed. Nothing needed to change."
    else:
        text = "Nothing was changed." if dry_run else "azkube is installed."
    changes = [
        {"action": each.action, "id": f"{each.kind}/{each.name}"} for each in planned.changes
    ]
    data = {"cloud": settings.cloud, "mode": planned.settings.mark["mode"], "changes": changes}
    output.answer(options.format, data, text)


async def install_for_manager(
    options: Options,
    api: KubeApi,
    *,
    webhook_url: str | None,
    controllers: str | None = None,
    replace_crds: bool = False,
) -> None:
    """`manager --install`, which is itself the person's consent."""
    if webhook_url is None:
        raise UserError(
            "--install is for a manager outside the cluster, or one with a --webhook-url",
            fix="run `azkube install`, which makes the Deployment and its Service",
        )
    settings = replace(settings_of(options, controllers), deployed=False, webhook_url=webhook_url)
    # One half of the controllers must not narrow a home in which the other half runs too.
    choose_mode = controllers != "all"
    planned = await plan_installation(
        api, settings, choose_mode=choose_mode, replace_crds=replace_crds
    )
    if planned.changes and not options.format:
        _show(api, planned)
    await install(api, planned)


def _show(api: KubeApi, planned: Installation) -> None:
    settings = planned.settings
    cloud = "the sandbox" if settings.sandbox else "real Azure"
    mode = "provider-only, beneath Cluster API" if settings.provider_only else "all controllers"
    output.say(f"A home for {cloud} in {api.server}, namespace {settings.namespace}: {mode}.")
    for line in _lines(planned.changes):
        output.say(f"  {line}")


def _lines(changes: list[Change]) -> list[str]:
    """Our own CRDs are only counted. Each that is another project's is named."""
    counted = [each for each in changes if each.kind == CRD and each.action != "replace"]
    lines = [
        f"{_SIGNS[action]} {action} {output.count(number, CRD)}"
        for action, number in Counter(each.action for each in counted).items()
    ]
    return lines + [
        f"{_SIGNS[each.action]} {each.action} {each.kind} {each.name}"
        for each in changes
        if each.kind != CRD or each.action == "replace"
    ]
