"""The command `manager`."""

import re
from typing import Annotated, Any

import typer

from azkube.cli.options import options_of, seconds

_OFF = "off"
_ON_KUBERNETES = (
    *("install", "replace_crds", "namespace", "watch_filter", "controllers"),
    *("webhook_address", "webhook_url", "lease_duration", "retry_period"),
)


def _matching(pattern: str, what: str) -> Any:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise typer.BadParameter(f"{text!r} is not {what}")
        return text

    return parse


def _address(text: str) -> str:
    found = re.fullmatch(r"([\w.-]{0,63}|[0-9.]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", text, re.ASCII)
    if text != _OFF and not (found and int(found[2]) < 2**16 and ".." not in text):
        raise typer.BadParameter(f"{text!r} is not an address such as 127.0.0.1:8080 or :8080")
    return text


def _lease_seconds(text: str) -> float:
    if not (3 <= (total := seconds(text)) <= 3600 and total.is_integer()):
        raise typer.BadParameter(f"{text!r} is not a whole number of seconds from 3s to 1h")
    return total


def _listener(text: str) -> Any:
    return typer.Option(parser=_address, metavar="HOST:PORT", help=f"{text}, or `{_OFF}`.")


def manager(
    ctx: typer.Context,
    *,
    in_cluster: Annotated[
        bool, typer.Option("--in-cluster", help="Use the Kubernetes cluster of this pod.")
    ] = False,
    install: Annotated[
        bool, typer.Option("--install", help="First install CRDs, RBAC and webhooks there.")
    ] = False,
    replace_crds: Annotated[
        bool, typer.Option("--replace-crds", help="Let --install replace another project's CRDs.")
    ] = False,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            parser=_matching(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "the name of a namespace"),
            help="Only the clusters of this namespace.",
        ),
    ] = None,
    watch_filter: Annotated[
        str | None,
        typer.Option(
            metavar="VALUE",
            parser=_matching(r"(?a)[^\W_]([-.\w]{0,61}[^\W_])?", "the value of a label"),
            help="Only Clusters whose label cluster.x-k8s.io/watch-filter has this value.",
        ),
    ] = None,
    controllers: Annotated[
        str | None,
        typer.Option(
            metavar="all|core|provider",
            parser=_matching("all|core|provider", "all, core or provider"),
            help="[default: provider where upstream Cluster API is installed, else all]",
        ),
    ] = None,
    probes_address: Annotated[str | None, _listener("Where to serve /healthz and /readyz")] = None,
    metrics_address: Annotated[str | None, _listener("Where to serve /metrics")] = None,
    webhook_address: Annotated[str | None, _listener("Where to serve the webhooks")] = None,
    webhook_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            parser=_matching(
                r"(?a)https://([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?/?",
                "an address such as https://host:9443",
            ),
            help="How the API server reaches them. [default: their address, or the Service]",
        ),
    ] = None,
    lease_duration: Annotated[
        float | None,
        typer.Option(
            parser=_lease_seconds,
            metavar="DURATION",
            help="How long a silent leader keeps its Lease. [default: 15s]",
        ),
    ] = None,
    retry_period: Annotated[
        float | None,
        typer.Option(
            parser=seconds,
            metavar="DURATION",
            help="Between a replica's tries to become the leader. [default: 2s]",
        ),
    ] = None,
) -> None:
    """Keep every cluster reconciled and repaired, until stopped."""
    from azkube.cli.managing import Flags, run_manager

    options = options_of(ctx)
    if in_cluster and (options.kubeconfig or options.context):
        raise typer.BadParameter("--in-cluster excludes --kubeconfig and --context")
    options.in_cluster = in_cluster
    for name in () if in_cluster or options.kubeconfig else _ON_KUBERNETES:
        if ctx.params[name]:
            raise typer.BadParameter(f"--{name.replace('_', '-')} needs --kubeconfig")
    if replace_crds and not install:
        raise typer.BadParameter("--replace-crds needs --install")
    if webhook_address == _OFF and (install or webhook_url):
        raise typer.BadParameter("--install and --webhook-url need the webhooks, which are off")
    flags = Flags(
        install=install,
        replace_crds=replace_crds,
        namespace=namespace,
        watch_filter=watch_filter,
        controllers=controllers,
        probes_address=probes_address,
        metrics_address=metrics_address,
        webhook_address=webhook_address,
        webhook_url=webhook_url,
        lease_duration=lease_duration,
        retry_period=retry_period,
    )
    run_manager(options, flags)
