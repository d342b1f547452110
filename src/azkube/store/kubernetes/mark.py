"""What `azkube install` records about a home, and the refusals that follow from it."""

from azkube.api.errors import UserError
from azkube.store.protocol import Json

SYSTEM_NAMESPACE = "azkube-system"
MARK = "azkube-home"
FORMAT = 1
_UNCHANGED = "nothing was read from or written to any cloud"


def not_installed(home: str, namespace: str) -> UserError:
    return UserError(
        f"azkube is not installed in {home}",
        cause=f"there is no ConfigMap {MARK} in namespace {namespace}",
        state="nothing was changed",
        fix="run `azkube install`, or check --context and --system-namespace",
        reason="NotInstalled",
    )


def require_fit(home: str, mark: Json, cloud: str) -> None:
    """`mark` is the ConfigMap's data, and `cloud` the one that this process would use."""
    found, marked = str(mark.get("format", "")), mark.get("cloud")
    if found.isdecimal() and int(found) > FORMAT:
        raise UserError(
            f"cannot use {home}",
            cause=f"a newer azkube installed it in format {found}; this one reads up to {FORMAT}",
            state="it is unchanged",
            fix="upgrade azkube",
            reason="NewerFormat",
        )
    if not found.isdecimal() or marked not in ("sandbox", "azure"):
        raise UserError(
            f"cannot use {home}",
            cause=f"its ConfigMap {MARK} is damaged: cloud is {marked!r}, and format {found!r}",
            state=_UNCHANGED,
            fix=f'set its cloud to azure or sandbox, and its format to "{FORMAT}"',
            reason="DamagedHome",
        )
    if marked == "sandbox" != cloud:
        raise UserError(
            f"{home} holds the sandbox's clusters, and this command aims at real Azure",
            state=_UNCHANGED,
            fix="add --sandbox, or choose another --kubeconfig or --context",
            reason="WrongCloud",
        )
    if marked == "azure" != cloud:
        raise UserError(
            f"{home} holds real Azure clusters, and this command aims at the sandbox",
            state=_UNCHANGED,
            fix="drop --sandbox and AZKUBE_SANDBOX, or choose another --kubeconfig or --context",
            reason="WrongCloud",
        )
