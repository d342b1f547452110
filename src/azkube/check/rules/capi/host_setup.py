"""The files, users, commands and disks of a kubeadm configuration."""

import base64
import re
from collections.abc import Iterator

from azkube.check.rule import At, Fault, rule
from azkube.check.rules.capi.subjects import Kubeadm, kubeadm_configs
from azkube.check.world import World


@rule("duplicate-file-path", on=kubeadm_configs)
def duplicate_file_path(config: Kubeadm, world: World) -> Iterator[Fault]:
    """Two files of one kubeadm configuration have the same path.

    One would overwrite the other. Cluster API rejects such a manifest too, even with `append`.
    """
    first: dict[str, int] = {}
    for index, file in enumerate(config.spec.files):
        if first.setdefault(file.path, index) != index:
            cause = f"{file.path!r} is also the path of files[{first[file.path]}]"
            yield Fault(config.at / "files" / index / "path", cause, "merge the two, or rename one")


@rule("conflicting-sources", on=kubeadm_configs)
def conflicting_sources(config: Kubeadm, world: World) -> Iterator[Fault]:
    """A file's content, a user's password or a kubeconfig's credential is given in two ways.

    Only one could be used. Cluster API rejects such a manifest too.
    """
    spec, at, fix = config.spec, config.at, "remove one of the two"
    for index, file in enumerate(spec.files):
        if file.content and file.content_from:
            yield Fault(at / "files" / index, "it has both content and contentFrom", fix)
    for index, user in enumerate(spec.users):
        if user.passwd and user.passwd_from:
            yield Fault(at / "users" / index, "it has both passwd and passwdFrom", fix)
    source = spec.join_configuration.discovery.file
    signer = source.kube_config.user if source and source.kube_config else None
    if signer and signer.auth_provider and signer.exec:
        place = at / "joinConfiguration.discovery.file.kubeConfig.user"
        yield Fault(place, "it has both authProvider and exec", fix)


@rule("unwritable-file", on=kubeadm_configs)
def unwritable_file(config: Kubeadm, world: World) -> Iterator[Fault]:
    """A file's content is not in the encoding that it declares, or its mode is not octal.

    cloud-init fails on such content, and writes no later file. For a mode that it cannot read
    it uses 0644, so that is a warning.
    """
    for index, file in enumerate(config.spec.files):
        at = config.at / "files" / index
        if file.permissions and not re.fullmatch(r"(0o)?0*[0-7]{1,4}", file.permissions.strip()):
            cause = f"{file.permissions!r} is not an octal mode"
            yield Fault(at / "permissions", cause, 'write it as in "0644"', "warning")
        content = file.content or ""
        if "base64" in (file.encoding or "") and "{{" not in content and not _is_base64(content):
            cause = f"the encoding is {file.encoding}, and the content is not base64"
            yield Fault(at / "content", cause, "encode the content, or remove encoding")


def _is_base64(text: str) -> bool:
    try:
        base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return False
    return True


@rule("broken-jinja", on=kubeadm_configs, severity="warning")
def broken_jinja(config: Kubeadm, world: World) -> Iterator[Fault]:
    """A file or command holds text that cloud-init takes for a broken Jinja template.

    All of a machine's bootstrap data passes through Jinja. A Go template's `{{ .Name }}` or a
    shell's `${#list}` makes that fail, and the machine then runs none of it.
    """
    spec, at = config.spec, config.at
    if spec.format == "ignition":
        return
    texts: list[tuple[At, str]] = [
        (at / "files" / index / "content", file.content)
        for index, file in enumerate(spec.files)
        if file.content and file.content_format != "Template"
    ]
    for field, commands in (
        ("bootCommands", spec.boot_commands),
        ("preKubeadmCommands", spec.pre_kubeadm_commands),
        ("postKubeadmCommands", spec.post_kubeadm_commands),
    ):
        texts += [(at / field / index, command) for index, command in enumerate(commands)]
    for place, text in texts:
        found = "{" in text and re.search(r"\{\{-?\s*\.|\$\{#", text)
        if found and not re.search(r"""\{%-?\s*raw|\{\{\s*['"]""", text):
            cause = f"Jinja cannot read what starts with {found[0]!r}"
            yield Fault(place, cause, "put it between {% raw %} and {% endraw %}")


@rule("partitions-exceed-disk", on=kubeadm_configs)
def partitions_exceed_disk(config: Kubeadm, world: World) -> Iterator[Fault]:
    """The partitions of a disk add up to more than 100%.

    Cluster API rejects such a manifest too.
    """
    for index, table in enumerate(config.spec.disk_setup.partitions):
        if (total := sum(share.percentage for share in table.disk_layout)) > 100:
            at = config.at / "diskSetup.partitions" / index / "diskLayout"
            yield Fault(at, f"the shares add up to {total}%", "lower them to 100% in all")


@rule("ignition-mismatch", on=kubeadm_configs)
def ignition_mismatch(config: Kubeadm, world: World) -> Iterator[Fault]:
    """A setting does not exist in the configuration's format, Ignition or cloud-config.

    Cluster API rejects such a manifest too.
    """
    spec, at = config.spec, config.at
    if spec.format != "ignition":
        if spec.ignition.to_json():
            cause = "ignition is set, and the format is cloud-config"
            yield Fault(at / "format", cause, "set format: ignition, or remove ignition")
        return
    from azkube.core.bootstrap.ignition.refusals import absent_features  # Few manifests need it.

    refused = [(at / path, what) for path, what in absent_features(spec.to_json())]
    for index, file in enumerate(spec.files):
        if "gzip" in (file.encoding or ""):
            refused.append((at / "files" / index / "encoding", "gzip encoding"))
    for place, what in refused:
        yield Fault(place, f"Ignition has no {what}", "remove it")
