"""Writes a listening test: one page for the listeners, and its key."""

import base64
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2
import numpy as np

from vpbench.data.audio import SAMPLE_RATE, Audio, write_audio
from vpbench.files import atomic, write_json
from vpbench.keys import digest
from vpbench.listening.design import KEY_FILE, PAGE_FILE, Key, Pair

LONGEST_SECONDS = 10
LEVEL, PEAK = 10 ** (-26 / 20), 0.99

#: From a system's name, or "" for clear speech, and an utterance's id to its audio.
AudioOf = Callable[[str, str], Audio]


def write_test(
    folder: Path, protocol: str, systems: Sequence[str], pairs: Sequence[Pair], audio_of: AudioOf
) -> None:
    """Writes the page and the key. The page has numbers in place of all names."""
    numbers: dict[tuple[str, str], int] = {}
    numbered_pairs = []
    for pair in pairs:
        both = [("", pair.reference), (pair.system, pair.utterance)]
        numbered_pairs.append([numbers.setdefault(each, len(numbers)) for each in both])
    recordings = [_encoded(audio_of(system, utterance)) for system, utterance in numbers]
    test = digest(recordings, numbered_pairs)[:16]

    template = Path(__file__).with_name("test.html").read_text("utf-8")
    content = {"test": test, "recordings": recordings, "pairs": numbered_pairs}
    key = Key(test=test, protocol=protocol, systems=list(systems), pairs=list(pairs))
    write_json(folder / KEY_FILE, key.model_dump(), indent=1)
    with atomic(folder / PAGE_FILE) as file:
        file.write_text(jinja2.Template(template, autoescape=True).render(content=content), "utf-8")


def _encoded(audio: Audio) -> str:
    """The start of a recording as FLAC in base 64, at one level, so that volume is no clue."""
    audio = audio[: LONGEST_SECONDS * SAMPLE_RATE]
    if audio.any():
        level = np.sqrt(np.mean(np.square(audio, dtype=np.float64)))
        audio = audio * np.float32(min(LEVEL / level, PEAK / np.abs(audio).max()))
    file = io.BytesIO()
    write_audio(file, audio, "FLAC")
    return base64.b64encode(file.getvalue()).decode()
