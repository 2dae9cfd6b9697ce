"""An anonymizer in another environment or language, run as a program."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field

from vpbench import Anonymizer, Audio, Clip, CommandLine
from vpbench.io import AudioError, join_names, read_audio, verify_audio, write_audio

PLACEHOLDERS = ("{manifest}", "{input}", "{output}")
TAIL_BYTES = 600


@dataclass
class Command(Anonymizer):
    """Runs a program on each batch of utterances, with no shell, in the protocol's folder.

    args: the program and its arguments. {input} becomes a folder of WAV files, {output} the folder
        for files of the same names, and {manifest} a JSON Lines file that lists both.
    targeted: draws a target speaker for each utterance, which the manifest gives.
    depends_on: files and folders that the output depends on, beyond the files among `args`.
    env: variables to add to its environment.
    timeout: seconds for one batch. By default 60 times the audio's length, and at least 300.
    uses_gpu: gives the program a GPU of its own, where the run has one.
    """

    args: CommandLine
    targeted: bool = False
    depends_on: Sequence[Path] = ()
    env: dict[str, str] = field(default_factory=dict)
    timeout: Annotated[float, Field(gt=0)] | None = None
    uses_gpu: bool | None = None

    revision = 1
    converts = True  # only if `targeted`
    batch_size = 1000  # as many as the runner gives, so that the program starts seldom

    def __post_init__(self) -> None:
        given = {name for name in PLACEHOLDERS if any(name in word for word in self.args.words)}
        if "{manifest}" not in given and (self.targeted or len(given) < 2):
            needed = "{manifest}" if self.targeted else "{manifest}, or {input} and {output}"
            raise ValueError(f"args must hold {needed}; in YAML, put quotes around them")
        self.converts = self.targeted

    def anonymize_batch(self, clips: Sequence[Clip]) -> Sequence[Audio]:
        with tempfile.TemporaryDirectory(prefix="vpbench-") as name:
            folder = Path(name)
            _lay_out(folder, clips)
            audio_seconds = sum(clip.utterance.seconds for clip in clips)
            seconds = self.timeout or CommandLine.default_timeout(audio_seconds)
            outputs = [folder / "output" / f"{i}.wav" for i in range(len(clips))]
            problem = self._run(folder, seconds) or _output_error(outputs, clips)
            if problem:
                said = _tail(folder / "errors") or "(nothing)"
                raise RuntimeError(f"{self.args.words[0]} {problem}. Its error output ends: {said}")
            return [read_audio(file) for file in outputs]

    def _run(self, folder: Path, seconds: float) -> str:
        """What went wrong, if anything did."""
        words = list(self.args.words)
        for name, path in zip(PLACEHOLDERS, ("manifest.jsonl", "input", "output"), strict=True):
            words = [word.replace(name, str(folder / path)) for word in words]
        # A worker's PYTHONPATH leads to our packages, which would shadow the program's own.
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | self.env
        with (folder / "errors").open("wb") as errors:
            try:
                done = subprocess.run(
                    words, cwd=self.args.folder, env=env, stderr=errors, timeout=seconds
                )
            except subprocess.TimeoutExpired:
                return f"was stopped after {seconds:g} s"
        return f"ended with status {done.returncode}" if done.returncode else ""


def _lay_out(folder: Path, clips: Sequence[Clip]) -> None:
    """Files are named by number, since an id may hold anything."""
    for name in ("input", "output"):
        (folder / name).mkdir()
    with (folder / "manifest.jsonl").open("w", encoding="utf-8") as manifest:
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
            manifest.write(json.dumps(row) + "\n")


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


def _tail(file: Path) -> str:
    with file.open("rb") as opened:
        opened.seek(max(0, file.stat().st_size - TAIL_BYTES))
        return opened.read().decode(errors="replace").strip()
