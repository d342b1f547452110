"""Whether a machine's operating system and its bootstrap data suit each other."""

from collections.abc import Iterator

from azkube.api.azure import windows
from azkube.check.machine_specs import Use, VmSpec, vm_specs
from azkube.check.rule import At, Fault, rule
from azkube.check.world import World

_LINUX_ONLY = ("bootCommands", "diskSetup", "mounts")
_OF_LINUX_USERS = ("homeDir", "lockPassword", "shell", "sudo")


@rule("windows-control-plane", on=vm_specs)
def windows_control_plane(spec: VmSpec, world: World) -> Iterator[Fault]:
    """A control plane's machines would run Windows.

    Kubernetes builds its control plane for Linux alone.
    """
    if spec.is_windows and any(use.role == "control-plane" for use in spec.uses):
        yield Fault(spec.at / "osDisk.osType", "only workers can run Windows", "write Linux")


@rule("windows-image-annotation", on=vm_specs)
def windows_image_annotation(spec: VmSpec, world: World) -> Iterator[Fault]:
    """An annotation that chooses the default Windows image is invalid, or where it has no effect.

    `windowsServerVersion` is `windows-` and a year, and `runtime` is `containerd`. A machine takes
    them from its template's `spec.template.metadata`, not from the template's own metadata.
    """
    if not spec.is_windows or spec.vm.image:
        return
    seen: set[tuple[str, str]] = set()
    uses: list[Use | None] = [*spec.uses] or [None]
    for use in uses:
        found = spec.annotations(use)
        values = {key: value for key, (value, _) in found.items()}
        for key, cause, fix in windows.annotation_problems(values):
            if (key, cause) not in seen:
                seen.add((key, cause))
                yield Fault(found[key][1], cause, fix)
    own = spec.obj.metadata.annotations.get(windows.RELEASE)
    if own and any(
        (spec.windows_release(use) or windows.DEFAULT_RELEASE) != own for use in spec.uses
    ):
        at = (At(spec.obj) / "metadata.annotations").key(windows.RELEASE)
        yield Fault(at, "it does not reach the machines", "move it to spec.template.metadata")


@rule("bootstrap-unfit-for-system", on=vm_specs)
def bootstrap_unfit_for_system(spec: VmSpec, world: World) -> Iterator[Fault]:
    """A machine's image would not read its bootstrap data, or would skip a part of it.

    Flatcar reads Ignition, and the default images read cloud-config. On Windows cloudbase-init
    reads that, and has no boot commands, disk set-up or mounts, and no shell or sudo for a user.
    """
    uses = {id(use.bootstrap): use for use in spec.uses}
    is_flatcar = spec.vm.image is not None and _is_flatcar(spec.vm.image.to_json())
    for use in uses.values():
        if use.bootstrap is None:
            continue
        at, is_ignition = use.bootstrap_at / "format", use.bootstrap.format == "ignition"
        if is_ignition and spec.is_windows:
            yield Fault(at, f"{spec.obj.ref} runs Windows, which has no Ignition", "remove it")
        elif is_ignition and spec.vm.image is None:
            cause = f"{spec.obj.ref} boots the default Ubuntu image, which has no Ignition"
            yield Fault(at, cause, "name a Flatcar image there, or remove format")
        elif is_flatcar and not is_ignition:
            cause = f"{spec.obj.ref} boots Flatcar, which runs no commands of a cloud-config"
            yield Fault(at, cause, "set format: ignition")
        elif spec.is_windows:
            yield from _skipped_on_windows(use)


def _is_flatcar(image: dict[str, dict[str, str]]) -> bool:
    """Only of Flatcar's own publications: the name of another image proves nothing."""
    offer = image.get("marketplace", {}).get("offer", "")
    gallery = image.get("computeGallery", {}).get("gallery", "")
    return offer.startswith("flatcar-container-linux") or gallery.startswith("flatcar4capi-")


def _skipped_on_windows(use: Use) -> Iterator[Fault]:
    written, at = use.bootstrap.to_json() if use.bootstrap else {}, use.bootstrap_at
    places = [at / name for name in _LINUX_ONLY if written.get(name)]
    for index, user in enumerate(written.get("users", [])):
        places += [at / "users" / index / name for name in _OF_LINUX_USERS if name in user]
    for place in places:
        cause = "cloudbase-init, which sets up Windows, would skip it"
        yield Fault(place, cause, "remove it, or do it in preKubeadmCommands")
