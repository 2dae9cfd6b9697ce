"""Finds the audio file that a list means by a path or a shell command."""

import os
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vpbench.data.folder import audio_files
from vpbench.data.utterance import Listed
from vpbench.files import atomic, file_state
from vpbench.keys import digest
from vpbench.problems import Problems, input_error

FLAC_FLAGS = {"--stdout", "--decode", "--silent", "--totally-silent"}
# What sox may be asked for without changing what we would read from the file ourselves.
SOX_FORMAT = {
    ("-t", "wav"),
    ("-t", "flac"),
    ("-r", "16000"),
    ("-r", "16k"),
    ("-e", "signed"),
    ("-e", "signed-integer"),
    ("-b", "16"),
    ("-c", "1"),
}
SHELL_SYNTAX = frozenset("|;<>`$")
COMMAND_SECONDS = 600


@dataclass(frozen=True)
class Locator:
    """Turns the paths and commands in a list into audio files.

    Attributes:
        roots: the folders in which a relative path is looked for. Commands run in the first.
        outputs: the folder that keeps what commands wrote. With None, no command is run.
    """

    roots: tuple[Path, ...] = ()
    outputs: Path | None = None

    def path(self, written: str) -> Path:
        candidates = [root / os.path.expanduser(written) for root in self.roots]
        return next(filter(os.path.exists, candidates), candidates[0])

    def entry(self, written: str) -> Path:
        """The file of a wav.scp entry, which is a shell command if it ends in |."""
        if not written:
            raise input_error("expected `utterance path`")
        return self.command(written[:-1]) if written.endswith("|") else self.path(written)

    def command(self, line: str) -> Path:
        """The file that the command only decodes, or else one that holds its output."""
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise input_error(f"this command cannot be read: {error}") from None
        file = _decoded_file(words)
        if file and SHELL_SYNTAX.isdisjoint(line):
            return self.path(file)
        if self.outputs is None:
            raise input_error(
                f"this is a shell command: {line.strip()[:120]}. To run it, pass --allow-commands"
            )
        inputs = [file_state(path) for path in map(self.path, words) if os.path.isfile(path)]
        folder = self.roots[0].absolute()
        output = self.outputs / f"{digest(line, str(folder), inputs)}.wav"
        if not output.exists():
            _run(line, folder, output)
        return output


def _decoded_file(words: list[str]) -> str | None:
    """The file, if the command does nothing but decode one."""
    if not words:
        return None
    program, arguments = os.path.basename(words[0]), words[1:]
    if program == "flac":
        others = [word for word in arguments if not _is_decoding_flag(word)]
    elif program == "sox" and arguments[-1:] == ["-"]:
        others = _without_sox_format(arguments[:-1])
    else:
        return None
    if len(others) == 1 and not others[0].startswith("-"):
        return others[0]
    return None


def _is_decoding_flag(word: str) -> bool:
    return word in FLAC_FLAGS or (word.startswith("-") and set(word) <= set("-cds"))


def _without_sox_format(arguments: list[str]) -> list[str]:
    others = []
    while arguments:
        if tuple(arguments[:2]) in SOX_FORMAT:
            arguments = arguments[2:]
        else:
            others.append(arguments.pop(0))
    return others


def _run(line: str, folder: Path, output: Path) -> None:
    with atomic(output) as temporary, temporary.open("wb") as file:
        try:
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", line],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.PIPE,
                timeout=COMMAND_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise input_error(f"this command was stopped after {COMMAND_SECONDS} s") from None
        if done.returncode:
            said = done.stderr[-300:].decode(errors="replace").strip()
            raise input_error(f"this command ended with status {done.returncode}: {said}")


def with_audio_in(listed: Sequence[Listed], folder: Path) -> list[Listed]:
    """Takes each recording from the file of the same name below `folder`, whatever its ending."""
    by_name = defaultdict(list)
    for file in audio_files(folder):
        by_name[file.stem].append(folder / file)
    found, problems = [], Problems()
    for item in listed:
        name = item.utterance.path.stem
        files = by_name[name]
        if len(files) == 1:
            found.append(replace(item, utterance=replace(item.utterance, path=files[0])))
        elif files:
            problems.add(f"{name!r} could be {files[0]} or {files[1]}", item.location)
        else:
            problems.add(f"{folder} has no audio file named {name!r}", item.location)
    problems.raise_any()
    return found
