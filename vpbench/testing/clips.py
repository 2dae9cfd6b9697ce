"""Builds what the runner would hand to a plugin, so that a test can call its methods directly."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import soundfile

from vpbench.data.audio import SAMPLE_RATE, Audio, write_audio
from vpbench.data.manifest import read_manifest
from vpbench.data.utterance import Utterance
from vpbench.plugins.inputs import Clip, Target, Training
from vpbench.protocol.document import BUNDLED

SPLITS = ("train", "target", "enrol", "trial")


def demo_clips(split: Literal["train", "target", "enrol", "trial"]) -> list[Clip]:
    """Returns clips of the demo corpus: synthetic English speech that comes with vpbench.

    They are ordered by speaker, and each has a gender, a transcript and a duration.

    Args:
        split: "train" (24 speakers with 8 utterances each), "target" (6 with 10), "enrol" (12
            with 3) or "trial" (the same 12 with 5). It is also the clips' `role`.

    Raises:
        ValueError: if there is no such split.
    """
    if split not in SPLITS:
        raise ValueError(f"the demo has no split {split!r}; choose from {', '.join(SPLITS)}")
    clips = []
    for item in read_manifest(BUNDLED / "demo" / "manifest.csv"):
        if item.split == split:
            seconds = soundfile.info(item.utterance.path).duration
            clips.append(Clip(replace(item.utterance, seconds=seconds), role=split))
    return clips


def make_clip(audio: Audio, folder: Path, *, name: str = "clip", speaker: str = "speaker") -> Clip:
    """Writes audio to a 16-bit WAV file, and returns a clip that reads it.

    Args:
        audio: mono samples at 16 kHz.
        folder: an existing folder for the file, such as pytest's `tmp_path`.
        name: the utterance's id, and the file's name without ".wav". Clips that share a folder
            need different names.
        speaker: the speaker's id.
    """
    path = folder / f"{name}.wav"
    write_audio(path, audio)
    return Clip(Utterance(name, speaker, path, seconds=len(audio) / SAMPLE_RATE))


def make_training(
    clips: Sequence[Clip],
    folder: Path,
    *,
    seed: int = 0,
    targets: Sequence[Target] = (),
    originals: Sequence[Clip] = (),
    log: Callable[..., None] = lambda **values: None,
    progress: Callable[[float], None] = lambda share: None,
) -> Training:
    """Returns the argument of a plugin's `fit`. Pass its `folder` to `load` afterwards.

    Args:
        clips: the speech to fit on.
        folder: gets the subfolders `state`, for the result, and `scratch`, for checkpoints. Give
            the same folder again to test that a fit resumes.
        seed: for every random choice of the fit.
        targets: the target speakers, for a voice converter.
        originals: the same utterances before anonymization, for an attacker or a purifier.
        log: is called with one epoch's values as keywords.
        progress: is called with the share of the fit that is done, from 0 to 1.
    """
    state, scratch = folder / "state", folder / "scratch"
    state.mkdir(parents=True, exist_ok=True)
    scratch.mkdir(exist_ok=True)
    return Training(
        clips,
        state,
        scratch,
        seed=seed,
        targets=targets,
        originals=originals,
        log=log,
        progress=progress,
    )
