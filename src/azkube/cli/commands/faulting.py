"""`azkube sandbox fault`: make the sandbox misbehave as Azure does."""

from typing import Annotated

import typer

from azkube.cli import output
from azkube.cli.options import options_of


def fault(
    ctx: typer.Context,
    kinds: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND]...",
            help="The faults to switch on, or `all` for every transient one. With none, list them.",
            show_default=False,
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="The same seed gives the same faults. The default is 0."),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(metavar="P", help="The share of chances that a fault takes, up to 1."),
    ] = None,
    match: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Strike only resources whose id holds this text."),
    ] = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Switch these faults off or, with none, every one.")
    ] = False,
) -> None:
    """Inject Azure's faults, to rehearse them."""
    from azkube.api.errors import UserError
    from azkube.cli.sandboxing import sandbox

    options = {"--seed": seed, "--rate": rate, "--match": match}
    given = " and ".join(name for name, value in options.items() if value is not None)
    if given and clear:
        raise UserError(f"--clear cannot be combined with {given}", fix=f"leave out {given}")
    if given and not kinds:
        raise UserError(
            f"{given} can only be given with a kind of fault",
            fix="name one, or `all`; `azkube sandbox fault` lists them",
        )
    with sandbox() as simulator:
        simulator.start()
        found = simulator.fault(*kinds or (), seed=seed, rate=rate, match=match, clear=clear)
    rows = [["KIND", "STATE", "SEED", "RATE", "MATCH", "EFFECT"]]
    for each in found:
        values = (
            "-" if each[name] is None else str(each[name]) for name in ("seed", "rate", "match")
        )
        rows.append([each["kind"], "on" if each["on"] else "off", *values, each["summary"]])
    output.answer(options_of(ctx).format, {"faults": found}, output.table(rows))
