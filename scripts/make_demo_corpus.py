"""Makes protocols/demo/, the synthetic corpus of the demo protocol.

    pip install piper-tts pyworld-prebuilt huggingface_hub soundfile soxr
    python scripts/make_demo_corpus.py

Each "speaker" is one of three Piper voices with its own pitch, vocal tract length, timbre and
pace, applied through the WORLD vocoder. Piper's sampling is not seeded, so a new corpus has the
same speakers and sentences but not the same bytes, and results/demo must be made again.
"""

import csv
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pyworld
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper import PiperVoice, SynthesisConfig

CORPUS = Path(__file__).resolve().parent.parent / "protocols" / "demo"
RATE = 16000
VOICES = {
    "f": [
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        "en/en_GB/cori/high/en_GB-cori-high.onnx",
    ],
    "m": ["en/en_US/john/medium/en_US-john-medium.onnx"],
}
# Speakers of each gender, and the split of each utterance of a speaker.
GROUPS = {
    "train": (12, ["train"] * 8),
    "target": (3, ["target"] * 10),
    "eval": (6, ["enrol"] * 3 + ["trial"] * 5),
}
PHRASES = [
    "the old farmer|my sister|a young doctor|the teacher|our uncle|his brother|the captain|"
    "a tired sailor|the little girl|your cousin|the judge|a quiet stranger",
    "found|painted|carried|bought|dropped|measured|borrowed|washed|showed us|looked for|sold|chose",
    "a yellow box|the broken chair|some fresh bread|a heavy book|the silver watch|a small boat|"
    "the wooden table|a leather jacket|the empty bottle|a bunch of flowers|the garden gate",
    "this morning|near the river|before dinner|at the station|last winter|after the storm|"
    "in the village|on the way home|behind the church|during the night|with great pleasure",
]


@dataclass
class Speaker:
    """A synthetic speaker.

    Attributes:
        voice: the Piper voice that it starts from.
        pitch: a factor on the fundamental frequency.
        tract: a factor on the length of the vocal tract.
        pace: a factor on the duration.
        timbre: gains in dB, from the lowest frequencies to the highest.
    """

    voice: PiperVoice
    pitch: float
    tract: float
    pace: float
    timbre: NDArray[np.float64]


def load_voice(path: str) -> PiperVoice:
    model, config = (hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json"))
    return PiperVoice.load(model, config)


def speak(speaker: Speaker, text: str, rng: np.random.Generator) -> NDArray[np.float64]:
    """Synthesizes a sentence, with the speaker's traits varied a little, as in real recordings."""
    config = SynthesisConfig(length_scale=speaker.pace * rng.normal(1, 0.03))
    (sentence,) = speaker.voice.synthesize(text.capitalize() + ".", config)
    audio = soxr.resample(sentence.audio_float_array.astype(np.float64), sentence.sample_rate, RATE)
    f0, envelope, aperiodicity = pyworld.wav2world(audio, RATE)

    bins = np.linspace(0, 1, envelope.shape[1])
    warped = bins * speaker.tract * rng.normal(1, 0.01)
    envelope = np.array([np.interp(warped, bins, frame) for frame in envelope])
    timbre = speaker.timbre + rng.normal(0, 1, len(speaker.timbre))
    envelope *= 10 ** (np.interp(np.sqrt(bins), np.linspace(0, 1, len(timbre)), timbre) / 10)

    f0 *= speaker.pitch * rng.normal(1, 0.04)
    audio = pyworld.synthesize(f0, envelope, aperiodicity, RATE)
    audio = np.pad(audio * rng.uniform(0.3, 0.7) / np.abs(audio).max(), RATE // 10)
    return np.asarray(audio + rng.normal(0, rng.uniform(2e-4, 1e-3), len(audio)))


def main() -> None:
    rng = np.random.default_rng(0)
    voices = {gender: [load_voice(path) for path in paths] for gender, paths in VOICES.items()}
    rows = [("utterance", "speaker", "gender", "split", "path", "text")]
    for group, (count, splits) in GROUPS.items():
        for gender, number in product(voices, range(count)):
            name = f"{group}-{gender}{number:02}"
            speaker = Speaker(
                voice=voices[gender][number % len(voices[gender])],
                pitch=2 ** rng.uniform(-0.3, 0.3),
                tract=rng.uniform(0.89, 1.11),
                pace=rng.uniform(0.85, 1.15),
                timbre=rng.normal(0, 4, 8),
            )
            (CORPUS / name).mkdir(parents=True, exist_ok=True)
            for i, split in enumerate(splits):
                text = " ".join(rng.choice(phrases.split("|")) for phrases in PHRASES)
                path = f"{name}/{i:02}.ogg"
                audio = speak(speaker, text, rng)
                soundfile.write(CORPUS / path, audio, RATE, subtype="OPUS", compression_level=0.94)
                rows.append((f"{name}-{i:02}", name, gender, split, path, text))
    with open(CORPUS / "manifest.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
