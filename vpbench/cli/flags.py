"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Protocol = Annotated[str, typer.Argument(help="A protocol file, or a bundled protocol's name.")]
Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where the protocol's relative paths are.")
]
Cache = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Default: $VPBENCH_CACHE, or else the user's cache folder."),
]
Only = Annotated[
    list[str] | None, typer.Option(metavar="SYSTEM", help="Just this system and the control.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in seed=1. May be repeated."),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Jobs = Annotated[
    int | None, typer.Option(help="Worker processes or Slurm jobs. Default: one for each core.")
]
Executor = Annotated[str, typer.Option(help="Where tasks run: local or slurm.")]
Site = Annotated[
    Path | None, typer.Option(help="The cluster's settings. Default: $VPBENCH_SITE, or the user's.")
]
Ranks = Annotated[int, typer.Option(help="Processes, each with a GPU, that share one training.")]
AllowCommands = Annotated[
    bool, typer.Option("--allow-commands", help="Run the shell commands that a wav.scp holds.")
]
System = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE.py:NAME", help="Run this anonymizer in place of the protocol's."),
]
Limit = Annotated[
    int | None, typer.Option(metavar="N", help="Try it on N utterances, which gives no verdict.")
]
Debug = Annotated[
    bool,
    typer.Option("--debug", help="One process: breakpoint() works, and a failure stops the run."),
]
