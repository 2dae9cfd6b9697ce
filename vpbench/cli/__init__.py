"""The `vpbench` command: each subcommand parses its flags, calls the Python API, and prints.

`init`, `run`, `check` and `list` are here, and the others in the modules beside this one.
It may import any part of vpbench, and does so inside the commands, so that --help is quick.
"""

import gc
import io
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

import vpbench
from vpbench.cli.anonymizing import anonymize
from vpbench.cli.cache import cache_commands
from vpbench.cli.flags import (
    AllowCommands,
    Cache,
    Data,
    Debug,
    Device,
    Executor,
    Jobs,
    Limit,
    Only,
    Protocol,
    Ranks,
    Set,
    Site,
    System,
)
from vpbench.cli.listening import listening_commands
from vpbench.cli.reporting import report, score
from vpbench.cli.tools import data_commands, plugin, schema
from vpbench.problems import MAKE_ROOM, InputError, is_disk_full

app = typer.Typer(
    help="Measures how private a voice anonymizer really is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 100},
)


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
def init(
    corpus: Annotated[Path, typer.Argument(metavar="FOLDER", help="A corpus, or its manifest.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="To write.")] = Path("protocol.yaml"),
    layout: Annotated[
        str | None, typer.Option(help="librispeech, manifest, kaldi, lhotse, ravdess or folder.")
    ] = None,
    cache: Cache = None,
) -> None:
    """Look at a corpus of your own, and write a protocol for it."""
    from vpbench.cli.starter import write_protocol
    from vpbench.engine.store import Store

    print(*write_protocol(corpus.expanduser(), out, layout, Store.at(cache).root), sep="\n")


@app.command()
def run(
    protocol: Protocol,
    system: System = None,
    data: Data = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: runs/NAME.")] = None,
    cache: Cache = None,
    only: Only = None,
    settings: Set = None,
    device: Device = "auto",
    jobs: Jobs = None,
    executor: Executor = "local",
    site: Site = None,
    ranks: Ranks = 1,
    clips: Annotated[
        int,
        typer.Option(metavar="N", help="Put N speakers' clips, which identify them, on the page."),
    ] = 0,
    allow_commands: AllowCommands = False,
    limit: Limit = None,
    debug: Debug = False,
) -> None:
    """Anonymize, attack and measure, and print the leaderboard."""
    from vpbench.cli.output import debugging, failure_lines, show, without_failures

    with debugging(debug):
        results = vpbench.run(
            protocol,
            system=system,
            data=data,
            out=out,
            cache=cache,
            only=only or (),
            set=settings or (),
            device=device,
            jobs=jobs,
            executor=executor,
            site=site,
            ranks=ranks,
            clips=clips,
            allow_commands=allow_commands,
            limit=limit,
            debug=debug,
        )
    show(without_failures(results._tables(), results.failures))
    print(f"Tables, scores, records and report.html are in {results.folder}")
    if results.failures:
        print(*failure_lines(results.failures), sep="\n", file=sys.stderr)
        log = results.folder / "log.txt"
        print(f"{log} has the traceback. To stop there, add --debug.", file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def check(
    protocol: Protocol,
    system: System = None,
    data: Data = None,
    cache: Cache = None,
    only: Only = None,
    settings: Set = None,
    device: Device = "auto",
    jobs: Jobs = None,
    executor: Executor = "local",
    site: Site = None,
    ranks: Ranks = 1,
    allow_commands: AllowCommands = False,
    limit: Limit = None,
) -> None:
    """Validate a protocol, and show what is left to do, with its time and disk."""
    from vpbench.cli.output import show, work_table

    counts = vpbench.check(
        protocol,
        system=system,
        data=data,
        cache=cache,
        only=only or (),
        set=settings or (),
        device=device,
        jobs=jobs,
        executor=executor,
        site=site,
        ranks=ranks,
        allow_commands=allow_commands,
        limit=limit,
    )
    show([work_table(protocol, counts)])


@app.command("list")
def list_plugins(
    name: Annotated[str | None, typer.Argument(help="A plugin, as `use:` takes it.")] = None,
) -> None:
    """List the plugins and bundled protocols, or one plugin's options."""
    from vpbench.cli.catalogue import catalogue, describe

    print(describe(name) if name else catalogue())


app.command()(anonymize)
app.command()(report)
app.command()(score)
app.command()(schema)
app.add_typer(plugin, name="plugin")
app.add_typer(data_commands, name="data")
app.add_typer(listening_commands, name="listening")
app.add_typer(cache_commands, name="cache")


def main() -> None:
    """Runs a command. The exit status is 2 for bad input, and 1 if the work failed."""
    gc.set_threshold(200_000, 50)  # a plan is millions of objects, and none of them garbage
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
        advice = f". {MAKE_ROOM}" if is_disk_full(error) else ""
        print(f"error: {error}{advice}", file=sys.stderr)
        sys.exit(1)
