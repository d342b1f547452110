"""`azkube sandbox set`: make the sandbox's quotas, sizes and images those of a subscription."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from azkube.api.errors import UserError
from azkube.cli import output
from azkube.cli.options import options_of

app = typer.Typer(invoke_without_command=True)

_Location = Annotated[
    str | None,
    typer.Option("--location", "-l", metavar="NAME", help="There alone. [default: everywhere]"),
]
_Clear = Annotated[
    bool, typer.Option("--clear", help="Undo what is set: of NAME, or without one, all of it.")
]
_ClearAll = Annotated[bool, typer.Option("--clear", help="Undo all that is set.")]
_SETTINGS = ("quotas", "sizes", "images")
_MOST_ROWS = 40


@app.callback()
def _set(ctx: typer.Context, clear: _ClearAll = False) -> None:
    """Match the sandbox to your subscription. Alone, it shows what is set."""
    from azkube.cli.sandboxing import sandbox

    if part := ctx.invoked_subcommand:
        if clear:
            raise UserError(f"--clear cannot come before {part}", fix=f"put it after {part}")
        return
    if clear:
        with sandbox() as simulator:
            simulator.start()
            simulator.configure(dict.fromkeys(_SETTINGS))
    _show(ctx, *_SETTINGS)


@app.command()
def quota(
    ctx: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(help="cores, lowPriorityCores, PublicIPAddresses or a family of sizes."),
    ] = None,
    limit: Annotated[int | None, typer.Argument(min=0, max=10**9, help="How many.")] = None,
    location: _Location = None,
    file: Annotated[
        str | None,
        typer.Option("--file", "-f", metavar="FILE", help="From `az vm list-usage -o json`, or -."),
    ] = None,
    clear: _Clear = False,
) -> None:
    """Set a quota, such as `cores 20` or `standardDSv5Family 8`."""
    from azkube.cli.sandboxing import sandbox
    from azkube.sandbox.catalog import listings, tailoring

    _one_of({"LIMIT": limit is not None, "--file": file, "--clear": clear}, name)
    with sandbox() as simulator:
        location = tailoring.location_name(location)
        if clear:
            tailoring.clear(simulator, "quotas", name, location)
        elif file:
            tailoring.put(simulator, "quotas", listings.quotas_in(*_read(file), location))
        elif name is not None:
            name = tailoring.quota_name(tailoring.current(simulator), name)
            tailoring.put(simulator, "quotas", {tailoring.key_of(location, name): limit})
    _show(ctx, "quotas")


@app.command()
def size(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Such as Standard_D2s_v5.")] = None,
    location: _Location = None,
    zones: Annotated[
        str | None, typer.Option(metavar="1,2", help="Offer it in these zones alone.")
    ] = None,
    restrict: Annotated[
        bool, typer.Option("--restrict", help="List it, but closed to the subscription.")
    ] = False,
    restrict_zones: Annotated[
        str | None, typer.Option(metavar="1,2", help="Close it in these zones.")
    ] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Do not list it at all.")] = False,
    like: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Add it, as a copy of this size.")
    ] = None,
    file: Annotated[
        str | None,
        typer.Option("--file", "-f", metavar="FILE", help="From `az vm list-skus -o json`, or -."),
    ] = None,
    only: Annotated[
        bool, typer.Option("--only", help="Withdraw the sizes that --file does not list.")
    ] = False,
    clear: _Clear = False,
) -> None:
    """Say where a machine size is offered. With no option but NAME, it is open in every zone."""
    from azkube.cli.sandboxing import sandbox
    from azkube.sandbox.catalog import listings, tailoring

    shaped = restrict or any(each is not None for each in (zones, restrict_zones, like))
    offers = shaped or (name is not None and not (withdraw or file or clear))
    ways = {"--zones, --restrict, --restrict-zones or --like": offers, "--withdraw": withdraw}
    _one_of(ways | {"--file": file, "--clear": clear}, name)
    if only and not file:
        raise UserError("--only needs --file", fix="add --file, or leave --only out")
    with sandbox() as simulator:
        location = tailoring.location_name(location)
        if clear:
            tailoring.clear(simulator, "sizes", name, location)
        elif file:
            tailoring.put(simulator, "sizes", listings.sizes_in(*_read(file), location, only=only))
        elif name is not None:
            key, entry = tailoring.size_entry(tailoring.current(simulator), name, location, like)
            entry["restricted"] = restrict
            entry["restrictedZones"] = tailoring.zones_of(restrict_zones or "", location)
            if zones is not None:
                entry["zones"] = tailoring.zones_of(zones, location)
            elif not shaped:
                entry["zones"] = ["1", "2", "3"]
            tailoring.put(simulator, "sizes", {key: None if withdraw else entry})
    _show(ctx, "sizes")


@app.command()
def image(
    ctx: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(help="capi-ubun2-2404, GALLERY/IMAGE or PUBLISHER:OFFER:SKU."),
    ] = None,
    versions: Annotated[list[str] | None, typer.Argument(help="All that it has.")] = None,
    clear: _Clear = False,
) -> None:
    """Set the versions of an image, such as `capi-ubun2-2404 1.33.4 1.34.1`."""
    from azkube.cli.sandboxing import sandbox
    from azkube.sandbox.catalog import tailoring

    _one_of({"VERSIONS": versions, "--clear": clear}, name)
    with sandbox() as simulator:
        if clear:
            tailoring.clear(simulator, "images", name, None)
        elif name is not None:
            entry = {tailoring.image_name(name): tailoring.image_versions(versions or ())}
            tailoring.put(simulator, "images", entry)
    _show(ctx, "images")


def _one_of(ways: dict[str, object], name: str | None) -> None:
    given = [way for way, value in ways.items() if value]
    if len(given) > 1:
        raise UserError(f"{given[1]} cannot go with {given[0]}", fix="give one of them")
    if name is None and given and given[0] not in ("--file", "--clear"):
        raise UserError(f"{given[0]} needs a NAME", fix="give one; --help has examples")
    if name is not None and given == ["--file"]:
        raise UserError("--file cannot go with a NAME", fix="give one of them")
    if name is not None and not given:
        raise UserError(f"nothing is given for {name}", fix=f"add {next(iter(ways))}, or --clear")


def _read(file: str) -> tuple[bytes, str]:
    if file == "-":
        return sys.stdin.buffer.read(), "standard input"
    try:
        return Path(file).read_bytes(), file
    except OSError as error:
        fix = "give a file that you can read, or - for standard input"
        raise UserError(f"cannot read {file}", cause=error.strerror or "", fix=fix) from error


def _show(ctx: typer.Context, *settings: str) -> None:
    from azkube.cli.sandboxing import sandbox
    from azkube.sandbox.catalog import tailoring

    with sandbox() as simulator:
        current = tailoring.current(simulator)
    data: dict[str, list[dict[str, Any]]] = {setting: [] for setting in settings}
    rows = []
    for setting in settings:
        own = []
        for key, value in sorted(current[setting].items()):
            place, name = ("", key) if setting == "images" else tailoring.split(key)
            fields, text = _described(setting, value)
            data[setting].append({"name": name, "location": place or None, **fields})
            own.append([setting[:-1], name, place or "all", text])
        if len(own) > _MOST_ROWS:
            own[_MOST_ROWS:] = [
                [setting[:-1], f"and {len(own) - _MOST_ROWS} more", "", "see -o json"]
            ]
        rows += own
    text = output.table([["KIND", "NAME", "LOCATION", "SET TO"], *rows])
    nothing = f"Nothing is set: the sandbox has its own {', '.join(settings)}."
    output.answer(options_of(ctx).format, data, text if rows else nothing)


def _described(setting: str, value: Any) -> tuple[dict[str, Any], str]:
    if setting == "quotas":
        return {"limit": value}, str(value)
    if setting == "images":
        return {"versions": value}, " ".join(value)
    size = value or {}
    zones, closed = size.get("zones"), size.get("restrictedZones", [])
    state = "withdrawn" if value is None else "restricted" if size.get("restricted") else "offered"
    text = state
    if state == "offered" and zones is not None:
        text += f" in zones {','.join(zones)}" if zones else " without zones"
    if state == "offered" and closed:
        text += f", restricted in zones {','.join(closed)}"
    return {"state": state, "zones": zones, "restrictedZones": closed}, text
