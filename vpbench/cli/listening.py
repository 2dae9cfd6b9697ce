"""The commands of a listening test: `listening export` and `listening report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from vpbench.cli.flags import AllowCommands, Cache, Data, Device, Jobs, Only, Protocol, Set
from vpbench.cli.reporting import Format
from vpbench.problems import Problems, input_error

listening_commands = typer.Typer(help="Let people rate how alike voices are.", no_args_is_help=True)


@listening_commands.command()
def export(
    protocol: Protocol,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the page and its key.")],
    speakers: Annotated[int, typer.Option(min=1, help="Each is rated under every system.")] = 10,
    dataset: Annotated[str | None, typer.Option(help="Default: the first evaluation set.")] = None,
    data: Data = None,
    cache: Cache = None,
    only: Only = None,
    settings: Set = None,
    device: Device = "auto",
    jobs: Jobs = None,
    allow_commands: AllowCommands = False,
) -> None:
    """Write a blind test of speaker similarity, as one page that works offline."""
    from vpbench.listening.design import KEY_FILE, PAGE_FILE
    from vpbench.listening.export import check_folder, export_test
    from vpbench.pipeline.resolve.machine import Machine
    from vpbench.pipeline.resolve.protocol import resolve_protocol
    from vpbench.protocol.loading import Changes, load_protocol

    check_folder(out)
    problems = Problems()
    with Machine(cache, device, jobs, False, problems) as machine:
        changes = Changes(settings or [], (), data, allow_commands)
        loaded = load_protocol(protocol, changes, machine.graph.store.objects, problems)
        setup = resolve_protocol(loaded, only or [], machine, problems, None)
        failures = export_test(setup, machine, out, dataset, speakers)
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    if failures:
        raise typer.Exit(1)
    print(f"Send {out / PAGE_FILE} to the listeners, and keep {KEY_FILE} from them.")


@listening_commands.command()
def report(
    test: Annotated[Path, typer.Argument(metavar="DIR", help="What `export` wrote.")],
    answers: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Saved by listeners.")],
    format: Annotated[Format | None, typer.Option(help="Default: for the terminal.")] = None,
) -> None:
    """Print each system's mean rating, with its interval."""
    from vpbench.cli.output import show
    from vpbench.listening.answers import read_key, read_ratings
    from vpbench.listening.scores import similarity_table
    from vpbench.report.results import written

    if format == Format.html:
        raise input_error("this table has no page; choose csv, latex or markdown")
    key = read_key(test)
    table = similarity_table(key, read_ratings(key, answers))
    if format is None:
        show([table])
    else:
        print(table.csv() if format == Format.csv else written([table], format), end="")
