"""Mistakes in a configuration for Ignition that it can be written with all the same."""

from collections.abc import Iterator

from azkube.check.rule import Fault, rule
from azkube.check.rules.capi.subjects import Kubeadm, kubeadm_configs
from azkube.check.world import World


@rule("invalid-ignition", on=kubeadm_configs)
def invalid_ignition(config: Kubeadm, world: World) -> Iterator[Fault]:
    """A configuration cannot be written as Ignition 3.

    Its `additionalConfig` is no valid Container Linux Config or has a part with no equal in
    version 3, or a file, disk, mount or user is one that Ignition would fail on. A machine whose
    Ignition fails does not boot at all.
    """
    if config.spec.format == "ignition":
        from azkube.core.bootstrap.ignition.refusals import refusals  # Few manifests need it.

        for path, cause, fix in refusals(config.spec.to_json()):
            yield Fault(config.at / path, cause, fix)


@rule("unknown-ignition-key", on=kubeadm_configs, severity="warning")
def unknown_ignition_key(config: Kubeadm, world: World) -> Iterator[Fault]:
    """Ignition's `additionalConfig` has a key that a Container Linux Config does not have.

    The key is left out, as Cluster API leaves it out. With `strict: true` it is refused.
    """
    given = config.spec.ignition.container_linux_config
    if config.spec.format == "ignition" and given.additional_config and not given.strict:
        from azkube.core.bootstrap.ignition.clc_schema import read  # Few manifests need it.

        at = config.at / "ignition.containerLinuxConfig.additionalConfig"
        for path in read(given.additional_config).unknown:
            yield Fault(at, f"{path}: there is no such key", "correct or remove it")


@rule("jinja-in-ignition", on=kubeadm_configs)
def jinja_in_ignition(config: Kubeadm, world: World) -> Iterator[Fault]:
    """A node's name is a Jinja expression, and the format is Ignition.

    Only cloud-init fills those in, so kubeadm would refuse the name. A configuration whose
    commands edit `/etc/kubeadm.yml` is not judged.
    """
    spec = config.spec
    if spec.format != "ignition" or any("kubeadm.yml" in c for c in spec.pre_kubeadm_commands):
        return
    for at, node in config.nodes:
        if "{{" in (node.name or ""):
            yield Fault(at / "name", "Ignition runs no Jinja", "write '@@HOSTNAME@@', or remove it")
