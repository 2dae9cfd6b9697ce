"""Audio files in, and mono float32 at 16 kHz out."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

Audio = NDArray[np.float32]

SAMPLE_RATE = 16000
LONGEST_SECONDS = 3600
SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus")


class AudioError(Exception):
    pass


@dataclass(frozen=True)
class Part:
    """Of a recording, in seconds. Without `end` it runs to the end, and without `channels` it has
    all."""

    start: float = 0.0
    end: float | None = None
    channels: tuple[int, ...] = ()


def read_audio(
    path: Path, start: int = 0, stop: int | None = None, part: Part | None = None
) -> Audio:
    """Samples `start` to `stop` of the file or its `part`, counted at 16 kHz, as mono."""
    part = part or Part()
    with soundfile.SoundFile(path) as file:
        first = round(part.start * file.samplerate)
        last = None if part.end is None else round(part.end * file.samplerate)
        if file.samplerate == SAMPLE_RATE and file.format in ("WAV", "FLAC"):
            ends = [
                end for end in (last, None if stop is None else first + stop) if end is not None
            ]
            return _mono(file, first + start, min(ends, default=None), part.channels)
        whole = _mono(file, first, last, part.channels)
        audio: Audio = soxr.resample(whole, file.samplerate, SAMPLE_RATE)
        return audio[start:stop]


def write_audio(path: Path | BinaryIO, audio: Audio, format: str | None = None) -> None:
    """Writes 16 bits. Audio beyond full scale is turned down, since clipping would hide a voice."""
    scale = 32768 / max(1.0, float(np.abs(audio).max()))
    samples = np.round(audio.astype(np.float64) * scale).clip(-32768, 32767).astype(np.int16)
    soundfile.write(path, samples, SAMPLE_RATE, format=format)


def verify_audio(path: Path, longest: float = LONGEST_SECONDS) -> float:
    """Decodes the whole file and returns its seconds, or raises AudioError with the fault."""
    try:
        with soundfile.SoundFile(path) as file:
            if _cut_short(file):
                raise AudioError("is truncated")
            if file.frames > longest * file.samplerate:
                raise AudioError(f"is longer than the limit of {longest / 60:.0f} minutes")
            decoded = 0
            while len(block := file.read(1 << 20, dtype="float32")):
                if not np.isfinite(block).all():
                    raise AudioError("holds NaN or infinite samples")
                decoded += len(block)
            if decoded < file.frames and _states_its_length(file, path):
                raise AudioError("is truncated")
            if decoded * SAMPLE_RATE < file.samplerate:
                raise AudioError("holds no audio")
            return float(decoded / file.samplerate)
    except soundfile.LibsndfileError as error:
        raise AudioError(f"is truncated or cannot be decoded ({error.error_string})") from None


def _mono(
    file: soundfile.SoundFile, first: int, last: int | None, channels: tuple[int, ...]
) -> Audio:
    if first:
        file.seek(min(first, file.frames))
    block = file.read(-1 if last is None else max(0, last - first), "float32", always_2d=True)
    audio: Audio = (block[:, channels] if channels else block).mean(axis=1)
    return audio


def _cut_short(file: soundfile.SoundFile) -> bool:
    """libsndfile reads a cut WAV or Ogg file without an error, and says so only in its log."""
    if sizes := re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE):
        # A program that writes to a pipe cannot know the size, and claims 2 or 4 GB.
        return int(sizes[2]) < int(sizes[1]) < 0x7FFF0000
    return file.format == "OGG" and bool(
        re.search(r"lacks an end-of-stream|Junk after the last page", file.extra_info)
    )


def _states_its_length(file: soundfile.SoundFile, path: Path) -> bool:
    """Without a Xing or Info frame, an MP3 file's length is only the decoder's estimate."""
    return file.format != "MP3" or bool(re.search(b"Xing|Info", path.read_bytes()[: 1 << 20]))
