"""From what a list says of an utterance's audio, a path or a command, to a file."""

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
    *(("-t", kind) for kind in ("wav", "flac")),
    *(("-r", rate) for rate in ("16000", "16k")),
    *(("-e", encoding) for encoding in ("signed", "signed-integer")),
    ("-b", "16"),
    ("-c", "1"),
}
COMMAND_SECONDS = 600


@dataclass(frozen=True)
class Locator:
    """A relative path is looked for in `roots`. `outputs` keeps what commands wrote; without it,
    none is run."""

    roots: tuple[Path, ...] = ()
    outputs: Path | None = None

    def path(self, written: str) -> Path:
        candidates = [root / os.path.expanduser(written) for root in self.roots]
        return next(filter(os.path.exists, candidates), candidates[0])

    def entry(self, written: str) -> Path:
        """Of wav.scp, where one that ends in | is a shell command."""
        if not written:
            raise input_error("expected `utterance path`")
        return self.command(written[:-1]) if written.endswith("|") else self.path(written)

    def command(self, line: str) -> Path:
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise input_error(f"this command cannot be read: {error}") from None
        if words and not set("|;<>`$") & set(line) and (file := _decoded_file(words)):
            return self.path(file)
        if self.outputs is None:
            raise input_error(
                f"this is a shell command: {line.strip()[:120]}. To run it, pass --allow-commands"
            )
        inputs = [path for word in words if os.path.isfile(path := self.path(word))]
        folder = self.roots[0].absolute()
        output = self.outputs / f"{digest(line, str(folder), [*map(file_state, inputs)])}.wav"
        if not output.exists():
            _run(line, folder, output)
        return output


def _decoded_file(words: list[str]) -> str | None:
    """The file, if the command does nothing but decode one."""
    program, rest = os.path.basename(words[0]), words[1:]
    if program == "flac":
        others = [w for w in rest if w not in FLAC_FLAGS and (w[:1] != "-" or set(w) - set("-cds"))]
        return others[0] if len(others) == 1 and others[0][:1] != "-" else None
    if program == "sox" and rest[-1:] == ["-"]:
        files, rest = [], rest[:-1]
        while rest:
            if tuple(rest[:2]) in SOX_FORMAT:
                rest = rest[2:]
            else:
                files.append(rest.pop(0))
        return files[0] if len(files) == 1 and files[0][:1] != "-" else None
    return None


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
        if len(files := by_name[name]) == 1:
            found.append(replace(item, utterance=replace(item.utterance, path=files[0])))
        elif files:
            problems.add(f"{name!r} could be {files[0]} or {files[1]}", item.location)
        else:
            problems.add(f"{folder} has no audio file named {name!r}", item.location)
    problems.raise_any()
    return found
