"""The command `anonymize`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import vpbench
from vpbench.cli.flags import AllowCommands, Cache, Data, Debug, Device, Jobs, Set


def anonymize(
    system: Annotated[str, typer.Argument(help="A plugin, or a system of --protocol.")],
    source: Annotated[Path, typer.Argument(metavar="IN", help="An audio file or a folder.")],
    destination: Annotated[Path, typer.Argument(metavar="OUT", help="The same.")],
    protocol: Annotated[str | None, typer.Option(help="The protocol that defines SYSTEM.")] = None,
    targets: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="For a converter: a subfolder for each target speaker."
        ),
    ] = None,
    channels: Annotated[
        str, typer.Option(metavar="apart|mix", help="Anonymize each channel, or their mean.")
    ] = "apart",
    keep_rate: Annotated[
        bool, typer.Option("--keep-rate", help="Write each file at its own rate, not at 16 kHz.")
    ] = False,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Makes the draws repeatable. Default: a secret.")
    ] = None,
    data: Data = None,
    cache: Cache = None,
    settings: Set = None,
    device: Device = "auto",
    jobs: Jobs = None,
    allow_commands: AllowCommands = False,
    debug: Debug = False,
) -> None:
    """Anonymize one file, or a folder of them. Repeat the command to resume."""
    from vpbench.anonymizing.function import AnonymizerError
    from vpbench.cli.output import debugging

    try:
        with debugging(debug):
            files = vpbench.anonymize(
                system,
                source,
                destination,
                protocol=protocol,
                targets=targets,
                channels=channels,
                keep_rate=keep_rate,
                seed=seed,
                data=data,
                cache=cache,
                set=settings or (),
                device=device,
                jobs=jobs,
                allow_commands=allow_commands,
                debug=debug,
            )
    except AnonymizerError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(1) from None
    print(f"Wrote {files[0]}" if len(files) == 1 else f"Wrote {len(files)} files to {destination}")
