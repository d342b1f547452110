"""`list` and `show`: clusters, in the forms that `az capi` prints them in."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from azkube.cli import az_capi, output
from azkube.cli.options import Format, cluster_names, options_of
from azkube.cli.places import home_of


class Form(StrEnum):
    JSON = "json"
    JSONC = "jsonc"
    YAML = "yaml"
    YAMLC = "yamlc"
    TABLE = "table"
    TSV = "tsv"
    NONE = "none"


_Form = Annotated[
    Form | None,
    typer.Option("--output", "-o", case_sensitive=False, help="[default: json]"),
]
_Namespace = Annotated[
    str | None, typer.Option("--namespace", metavar="NAME", help="Look only in this namespace.")
]
_Query = Annotated[
    str | None, typer.Option("--query", metavar="JMESPATH", help="Print only this part.")
]


def list_clusters(
    ctx: typer.Context, namespace: _Namespace = None, query: _Query = None, format: _Form = None
) -> None:
    """List clusters, as `az capi list` does."""
    from azkube.operations.listing import stored_objects

    form = _form(ctx, format)
    items = stored_objects(home_of(options_of(ctx)), "Cluster", None, namespace)
    _print({"apiVersion": "v1", "kind": "List", "items": items}, items, form, query)


def show(
    ctx: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="The cluster's name.", autocompletion=cluster_names),
    ] = None,
    named: az_capi.Name = None,
    namespace: _Namespace = None,
    query: _Query = None,
    format: _Form = None,
) -> None:
    """Print a cluster's object, as `az capi show` does."""
    from azkube.operations.redaction import redacted
    from azkube.operations.state import find_cluster
    from azkube.store.protocol import Key

    form, name = _form(ctx, format), az_capi.one_name(name, named)
    if name is None:
        raise typer.BadParameter("give a cluster's NAME, or --name")
    bodies = home_of(options_of(ctx)).read()
    key = find_cluster(bodies, name, namespace)
    cluster = redacted(next(body for body in bodies if Key.of(body) == key))
    _print(cluster, [cluster], form, query)


def _form(ctx: typer.Context, given: Form | None) -> str:
    """Errors come as data only where data was asked for by name, as with every command."""
    options = options_of(ctx)
    form = str(given or options.format or "").removesuffix("c")
    options.format = Format(form) if form in ("json", "yaml") else None
    return form or "json"


def _print(whole: Any, clusters: list[dict[str, Any]], form: str, query: str | None) -> None:
    if query is not None:
        whole = _queried(whole, query)
    if form in ("json", "yaml"):
        output.data(whole, form)
    elif form != "none":
        found = [_summary(each) for each in clusters] if query is None else whole
        rows = [_cells(each) for each in (found if isinstance(found, list) else [found])]
        if rows and found is not None:
            output.result(_table(rows) if form == "table" else _tsv(rows))


def _queried(whole: Any, query: str) -> Any:
    import jmespath

    try:
        return jmespath.search(query, whole)
    except (ValueError, TypeError, RecursionError) as error:
        raise typer.BadParameter(f"--query is not valid JMESPath: {error}") from error


def _summary(cluster: dict[str, Any]) -> dict[str, Any]:
    metadata = cluster["metadata"]
    return {
        "name": metadata["name"],
        "phase": cluster.get("status", {}).get("phase"),
        "created": metadata.get("creationTimestamp"),
        "namespace": metadata["namespace"],
    }


def _cells(row: Any) -> dict[str, str]:
    if isinstance(row, list):
        row = {f"column{number}": cell for number, cell in enumerate(row, 1)}
    cells = row if isinstance(row, dict) else {"result": row}
    return {key[:1].upper() + key[1:]: _cell(value) for key, value in cells.items()}


def _cell(value: Any) -> str:
    if value is None or isinstance(value, dict):
        return ""
    if isinstance(value, list):
        return str(len(value))
    return str(value).lower() if isinstance(value, bool) else " ".join(str(value).split())


def _table(rows: list[dict[str, str]]) -> str:
    titles = list(dict.fromkeys(title for row in rows for title in row))
    lines = [[row.get(title, "") for title in titles] for row in rows]
    rules = ["-" * max(map(len, column)) for column in zip(titles, *lines, strict=True)]
    return output.table([titles, rules, *lines])


def _tsv(rows: list[dict[str, str]]) -> str:
    return "\n".join("\t".join(row.values()) for row in rows)
