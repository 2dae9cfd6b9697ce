"""Finds the audio file that a list means by a path, a shell command or a place in an archive."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from vpbench.files import atomic, file_state
from vpbench.keys import digest
from vpbench.problems import input_error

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
IN_ARCHIVE = re.compile(r"(?P<archive>.+):(?P<offset>\d{1,18})(?P<range>\[.*\])?")


@dataclass(frozen=True)
class Locator:
    """Turns the paths and commands in a list into audio files.

    Attributes:
        roots: the folders in which a relative path is looked for. Commands run in the first.
        outputs: the folder that keeps what commands wrote, and what was taken out of archives.
        allow_commands: as the flag of that name.
    """

    roots: tuple[Path, ...]
    outputs: Path
    allow_commands: bool = False

    def path(self, written: str) -> Path:
        candidates = [root / os.path.expanduser(written) for root in self.roots]
        return next(filter(os.path.exists, candidates), candidates[0])

    def entry(self, written: str) -> Path:
        """The file of a wav.scp entry, which may also be `COMMAND |` or `ARCHIVE:OFFSET`."""
        if not written:
            raise input_error("expected `utterance path`")
        if written.endswith("|"):
            return self.command(written[:-1])
        place = IN_ARCHIVE.fullmatch(written)
        if not place or os.path.exists(self.path(written)):
            return self.path(written)
        archive, offset = self.path(place["archive"]), int(place["offset"])
        if not os.path.isfile(archive):
            raise input_error(f"there is no archive {archive}")
        if place["range"]:
            raise input_error("a range within an archive is not read; give it in `segments`")
        output = self.outputs / f"{digest(str(archive), file_state(archive), offset)}.wav"
        if not output.exists():
            _extract(archive, offset, output)
        return output

    def command(self, line: str) -> Path:
        """The file that the command only decodes, or else one that holds its output."""
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise input_error(f"this command cannot be read: {error}") from None
        file = _decoded_file(words)
        if file and SHELL_SYNTAX.isdisjoint(line):
            return self.path(file)
        if not self.allow_commands:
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


def _extract(archive: Path, offset: int, output: Path) -> None:
    """Copies out the WAV file that starts at `offset` in a Kaldi archive."""
    with archive.open("rb") as file:
        file.seek(min(offset, archive.stat().st_size))
        header = file.read(8)
        if not header.startswith(b"RIFF"):
            raise input_error(
                f"the archive {archive} has no WAV file at the offset {offset}. "
                "Features and other formats in archives are not read"
            )
        size = int.from_bytes(header[4:], "little")
        if offset + 8 + size > archive.stat().st_size:
            raise input_error(f"the archive {archive} ends within the file at the offset {offset}")
        with atomic(output) as temporary:
            temporary.write_bytes(header + file.read(size))
