"""An anonymizer in another environment or language, run as a program."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Annotated, Any, Literal

from pydantic import Field

from vpbench import Anonymizer, Audio, Clip, CommandLine
from vpbench.io import AudioError, join_names, read_audio, verify_audio, write_audio
from vpbench_anonymizers.running_program import RunningProgram

PLACEHOLDERS = ("{manifest}", "{input}", "{output}")
TAIL_BYTES = 600
ONE_FILE_HINT = ". {input} and {output} are folders; if it takes one file, set `mode: file`"

Row = dict[str, Any]


@dataclass
class Command(Anonymizer):
    """Runs a program on the utterances, with no shell, in the protocol's folder.

    args: the program and its arguments. {input} becomes the WAV audio to read, {output} where to
        write, and {manifest} a JSON Lines file that lists both.
    targeted: draws a target speaker for each utterance, which the manifest gives.
    depends_on: files and folders that the output depends on, beyond the files among `args`.
    env: variables to add to its environment.
    timeout: seconds for one call. By default 60 times the audio's length, and at least 300.
    uses_gpu: gives the program a GPU of its own, where the run has one. Else it sees none.
    mode: "folder" starts it for each batch, and {input} and {output} are folders. "file" starts it
        for each utterance, and they are files, beside {seed} and {target}. "stream" starts it once:
        it reads the manifest's lines on its standard input, and prints each `output` when written.
    """

    args: CommandLine
    targeted: bool = False
    depends_on: Sequence[Path] = ()
    env: dict[str, str] = field(default_factory=dict)
    timeout: Annotated[float, Field(gt=0)] | None = None
    uses_gpu: bool | None = True
    mode: Literal["folder", "file", "stream"] = "folder"

    revision = 1
    converts = True  # only if `targeted`

    def __post_init__(self) -> None:
        line = " ".join(self.args.words)
        given = {name for name in PLACEHOLDERS if name in line}
        lacks_target = self.targeted and not (self.mode == "file" and "{target}" in line)
        if self.mode == "stream":
            if given:
                raise ValueError(
                    f"with `mode: stream` it reads its standard input, not {min(given)}"
                )
        elif "{manifest}" not in given and (lacks_target or len(given) < 2):
            needed = "{manifest}" if lacks_target else "{manifest}, or {input} and {output}"
            raise ValueError(f"args must hold {needed}; in YAML, put quotes around them")
        self.converts = self.targeted
        # For folders, as many as the runner gives, so that the program starts seldom.
        self.batch_size = 1000 if self.mode == "folder" else 1
        self.program: RunningProgram | None = None

    def anonymize_batch(self, clips: Sequence[Clip]) -> Sequence[Audio]:
        with tempfile.TemporaryDirectory(prefix="vpbench-") as name:
            folder = Path(name)
            rows = _lay_out(folder, clips)
            audio_seconds = sum(clip.utterance.seconds for clip in clips)
            seconds = self.timeout or CommandLine.default_timeout(audio_seconds)
            outputs = [Path(row["output"]) for row in rows]
            start = self.errors.seek(0, os.SEEK_END)
            run = self._ask if self.mode == "stream" else self._run
            if problem := run(folder, rows[0], seconds) or _output_error(outputs, clips):
                said = _tail(self.errors, start) or "(nothing)"
                if self.mode == "folder" and re.search(r"/(in|out)put(?![/\w])", said):
                    problem += ONE_FILE_HINT
                raise RuntimeError(f"{self.args.words[0]} {problem}. Its error output ends: {said}")
            return [read_audio(file) for file in outputs]

    @cached_property
    def errors(self) -> IO[bytes]:
        """A file with all the program's error output."""
        return tempfile.TemporaryFile("a+b", buffering=0)

    def _run(self, folder: Path, first: Row, seconds: float) -> str:
        """Runs the program to its end. Returns what went wrong, if anything did."""
        values = {name: folder / name for name in ("input", "output")}
        if self.mode == "file":
            values = {name: first[name] for name in ("input", "output", "seed", "target")}
        words = list(self.args.words)
        for name, value in (values | {"manifest": folder / "manifest.jsonl"}).items():
            words = [word.replace(f"{{{name}}}", str(value)) for word in words]
        try:
            done = subprocess.run(
                words,
                cwd=self.args.folder,
                env=self._environment(),
                stderr=self.errors,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            return f"was stopped after {seconds:g} s"
        return f"ended with status {done.returncode}" if done.returncode else ""

    def _ask(self, folder: Path, row: Row, seconds: float) -> str:
        """The same for a program that stays running. After a failure it is started again."""
        if self.program is None:
            env = {"PYTHONUNBUFFERED": "1"} | self._environment()
            self.program = RunningProgram(self.args.words, self.args.folder, env, self.errors)
        problem = self.program.ask(json.dumps(row), row["output"], seconds)
        if problem:
            self.program = None
        return problem

    def _environment(self) -> dict[str, str]:
        """A worker's PYTHONPATH leads to our packages, which would shadow the program's own."""
        return {name: os.environ[name] for name in os.environ if name != "PYTHONPATH"} | self.env


def _lay_out(folder: Path, clips: Sequence[Clip]) -> list[Row]:
    """Writes the inputs and the manifest, and returns its rows.

    Files are named by number, since an id may hold anything.
    """
    for name in ("input", "output"):
        (folder / name).mkdir()
    rows = []
    for i, clip in enumerate(clips):
        write_audio(folder / "input" / f"{i}.wav", clip.audio)
        utterance, target = clip.utterance, clip.target
        row = {
            **{name: str(folder / name / f"{i}.wav") for name in ("input", "output")},
            "utterance": utterance.id,
            "speaker": utterance.speaker,
            "gender": utterance.gender,
            "role": clip.role,
            "seed": int(clip.rng.integers(2**31)),
            "target": target and target.speaker,
            "target_gender": target and target.gender,
            "target_files": target and [_file_of(own, folder) for own in target.clips],
        }
        rows.append(row)
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    (folder / "manifest.jsonl").write_text(lines, encoding="utf-8")
    return rows


def _file_of(clip: Clip, folder: Path) -> str:
    """A segment of a recording gets a file of its own."""
    if not clip.utterance.part:
        return str(clip.utterance.path)
    file = folder / f"{clip.utterance.sha256}.wav"
    if not file.exists():
        write_audio(file, clip.audio)
    return str(file)


def _output_error(outputs: Sequence[Path], clips: Sequence[Clip]) -> str:
    files = {clip.utterance.id: file for clip, file in zip(clips, outputs, strict=True)}
    if skipped := [name for name, file in files.items() if not file.is_file()]:
        return f"wrote no file for {join_names(skipped, 3)}"
    for name, file in files.items():
        try:
            verify_audio(file)
        except AudioError as error:
            return f"wrote a file for {name} that {error}"
    return ""


def _tail(file: IO[bytes], start: int) -> str:
    file.seek(max(start, file.seek(0, os.SEEK_END) - TAIL_BYTES))
    return file.read().decode(errors="replace").strip()
