"""The commands around a run: for plugin authors, for editors, and for getting data."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

import vpbench
from vpbench.cli.flags import Device

plugin = typer.Typer(help="Start a plugin, or test one.", no_args_is_help=True)
data_commands = typer.Typer(help="Get a corpus.", no_args_is_help=True)


@plugin.command()
def new(name: Annotated[str, typer.Argument(help="Of the package and its anonymizer.")]) -> None:
    """Write a package with an anonymizer, its test and a protocol, into the folder NAME."""
    from vpbench.cli.scaffold import new_plugin

    print(f"Wrote {new_plugin(name, Path())}. Its README.md has the next steps.")


@plugin.command()
def check(
    use: Annotated[str, typer.Argument(help="A plugin, as `use:` takes it.")],
    kind: Annotated[
        str | None, typer.Option(help="For a function: anonymizer, encoder, purifier or utility.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="OPTION=VALUE", help="May be repeated.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Run a plugin twice, on speech, silence and noise, and say where it breaks its contract."""
    errors = vpbench.check_plugin(use, kind=kind, set=settings or (), device=device)
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    if errors:
        raise typer.Exit(1)
    print(f"{use} keeps the contract, and gave the same results twice.")


def schema() -> None:
    """Print a JSON Schema of protocols, so that an editor can complete them."""
    from vpbench.cli.json_schema import protocol_schema

    print(json.dumps(protocol_schema(), indent=1))


@data_commands.command()
def fetch(
    corpus: Annotated[str, typer.Argument(help="libri-mini, or librispeech.")],
    subsets: Annotated[
        list[str] | None, typer.Argument(metavar="[SUBSET]...", help="Such as test-clean.")
    ] = None,
    data: Annotated[Path, typer.Option(help="The folder in which LibriSpeech/ is made.")] = Path(),
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="Default: OpenSLR.")] = None,
) -> None:
    """Download, verify and unpack. Repeat the command to resume."""
    from rich.console import Console

    from vpbench.data.download import LIBRI_MINI, OPENSLR, fetch_librispeech
    from vpbench.data.inventory import read_ids
    from vpbench.problems import input_error, suggestion
    from vpbench.protocol.suites import BUNDLED

    known, only = ["librispeech", "libri-mini"], None
    if corpus.lower() not in known:
        raise input_error(f"there is no corpus {corpus!r}.{suggestion(corpus, known)}")
    if corpus.lower() == "libri-mini":
        if subsets:
            raise input_error("libri-mini has no subsets")
        subsets = list(LIBRI_MINI)
        only = {name for file in BUNDLED.glob("libri-mini/*.txt") for name in read_ids(file)}
    if not subsets:
        raise input_error("name the subsets, such as test-clean, or fetch libri-mini")
    console = Console(stderr=True, highlight=False, markup=False, emoji=False)
    fetch_librispeech(subsets, data.expanduser(), mirror or OPENSLR, console, only)
