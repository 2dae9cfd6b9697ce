"""The command line. It imports the rest on demand, so that --help is quick."""

import io
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import vpbench
from vpbench.problems import InputError, Problems, refuse, suggestion

app = typer.Typer(
    help="Measures how private a voice anonymizer really is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Protocol = Annotated[str, typer.Argument(help="A protocol file, or a bundled protocol's name.")]
Data = Annotated[Path | None, typer.Option(help="Where to look for the protocol's relative paths.")]
Cache = Annotated[
    Path | None, typer.Option(help="Default: $VPBENCH_CACHE, or else the user's cache folder.")
]
Only = Annotated[
    list[str] | None, typer.Option(metavar="SYSTEM", help="Just this system and the control.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in seed=1. May be repeated."),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Jobs = Annotated[int | None, typer.Option(help="Worker processes. Default: one for each core.")]


class Format(StrEnum):
    csv = "csv"
    latex = "latex"
    markdown = "markdown"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"vpbench {vpbench.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    protocol: Protocol,
    data: Data = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: runs/NAME.")] = None,
    cache: Cache = None,
    only: Only = None,
    settings: Set = None,
    device: Device = "auto",
    jobs: Jobs = None,
    executor: Annotated[str, typer.Option(help="Where tasks run: local.")] = "local",
) -> None:
    """Anonymize, attack and measure, and print the leaderboard."""
    from vpbench.cli.output import show

    if executor != "local":
        raise refuse(f"there is no executor {executor!r}.{suggestion(executor, ['local'])}")
    results = vpbench.run(
        protocol,
        data=data,
        out=out,
        cache=cache,
        only=only or (),
        set=settings or (),
        device=device,
        jobs=jobs,
    )
    show(results._tables())
    print(f"Tables, scores and records are in {results.folder}")
    for system, failures in results.failures.items():
        for failure in failures:
            print(f"error: {system} failed: {failure}", file=sys.stderr)
    if results.failures:
        print(f"What the plugins printed is in {results.folder / 'log.txt'}", file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def check(
    protocol: Protocol,
    data: Data = None,
    cache: Cache = None,
    only: Only = None,
    settings: Set = None,
    device: Device = "auto",
) -> None:
    """Validate a protocol, and show what is cached and what is left to do."""
    from vpbench.cli.output import show, work_table

    counts = vpbench.check(
        protocol, data=data, cache=cache, only=only or (), set=settings or (), device=device
    )
    show([work_table(protocol, counts)])


@app.command("list")
def list_plugins(
    name: Annotated[str | None, typer.Argument(help="A plugin, as `use:` takes it.")] = None,
) -> None:
    """List the plugins and bundled protocols, or one plugin's options."""
    from vpbench.cli.catalogue import catalogue, describe

    print(describe(name) if name else catalogue())


@app.command()
def anonymize(
    system: Annotated[str, typer.Argument(help="A plugin, or a system of --protocol.")],
    source: Annotated[Path, typer.Argument(metavar="IN", help="An audio file or a folder.")],
    destination: Annotated[Path, typer.Argument(metavar="OUT", help="The same.")],
    protocol: Annotated[str | None, typer.Option(help="The protocol that defines SYSTEM.")] = None,
    data: Data = None,
    cache: Cache = None,
    settings: Set = None,
    device: Device = "auto",
    jobs: Jobs = None,
) -> None:
    """Anonymize one file, or a folder of them."""
    from vpbench.api import AnonymizerError

    try:
        files = vpbench.anonymize(
            system,
            source,
            destination,
            protocol=protocol,
            data=data,
            cache=cache,
            set=settings or (),
            device=device,
            jobs=jobs,
        )
    except AnonymizerError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    print(f"Wrote {files[0]}" if len(files) == 1 else f"Wrote {len(files)} files to {destination}")


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders of runs.")],
    format: Annotated[Format | None, typer.Option(help="Default: for the terminal.")] = None,
    table: Annotated[
        str, typer.Option(help="leaderboard, attacks, or one of the protocol's tables.")
    ] = "leaderboard",
) -> None:
    """Print a table of each finished run."""
    from vpbench.cli.output import show

    loaded, problems = [], Problems()
    for folder in runs:
        with problems.collect():
            loaded.append(vpbench.load_results(folder))
    problems.raise_any()
    if format is None:
        show([part for results in loaded for part in results._tables(table)])
    else:
        print("\n".join(results.text(format.value, table) for results in loaded), end="")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="vpbench")
    except InputError as error:
        for problem in error.problems:
            print(f"error: {problem}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:  # a full disk, a folder that went away
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
