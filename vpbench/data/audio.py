"""Reads audio files as mono float32 at 16 kHz, writes them, and checks that they are whole."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

#: Mono audio at `SAMPLE_RATE`: a one-dimensional float32 array, with full scale at -1 and 1.
Audio = NDArray[np.float32]

#: The samples per second of all audio that plugins get and return. Files are resampled to it.
SAMPLE_RATE = 16000
LONGEST_SECONDS = 3600
SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus")


class AudioError(Exception):
    """An audio file cannot be used. The message follows the file's name, as in "is truncated"."""


@dataclass(frozen=True)
class Part:
    """A segment of a recording.

    Attributes:
        start: where it starts, in seconds.
        end: where it ends, in seconds, or None for the end of the recording.
        channels: the channels that it has, counted from 0. If empty, it has all.
    """

    start: float = 0.0
    end: float | None = None
    channels: tuple[int, ...] = ()


def read_audio(
    path: Path, start: int = 0, stop: int | None = None, part: Part | None = None
) -> Audio:
    """Reads an audio file as mono at 16 kHz. Channels are averaged, and other rates resampled.

    Args:
        path: a WAV, FLAC, MP3, Ogg or Opus file.
        start: the first sample to return, counted at 16 kHz.
        stop: the sample after the last to return, or None for the end.
        part: a segment of the file, as in `Utterance.part`. `start` and `stop` count within it.

    Returns:
        The samples, as a one-dimensional float32 array.
    """
    part = part or Part()
    with soundfile.SoundFile(path) as file:
        first = round(part.start * file.samplerate)
        last = None if part.end is None else round(part.end * file.samplerate)
        if file.samplerate == SAMPLE_RATE and file.format in ("WAV", "FLAC"):
            # These can be read from any sample on, and need no resampling.
            if stop is not None:
                last = first + stop if last is None else min(last, first + stop)
            return _mono(file, first + start, last, part.channels)
        whole = _mono(file, first, last, part.channels)
        audio: Audio = soxr.resample(whole, file.samplerate, SAMPLE_RATE)
        return audio[start:stop]


def write_audio(path: Path | BinaryIO, audio: Audio, format: str | None = None) -> None:
    """Writes mono audio at 16 kHz to a 16-bit file.

    Audio beyond full scale is turned down as a whole, since clipping would hide a voice.

    Args:
        path: the file's path, or a file that is open for writing bytes.
        audio: the samples.
        format: a format of the soundfile package, such as "WAV" or "FLAC". By default, the file
            name's ending decides.
    """
    scale = 32768 / max(1.0, float(np.abs(audio).max()))
    samples = np.round(audio.astype(np.float64) * scale).clip(-32768, 32767).astype(np.int16)
    soundfile.write(path, samples, SAMPLE_RATE, format=format)


def verify_audio(path: Path, longest: float = LONGEST_SECONDS) -> float:
    """Decodes a whole audio file to check that it can be used.

    Args:
        path: the file.
        longest: the longest duration to accept, in seconds.

    Returns:
        Its duration in seconds.

    Raises:
        AudioError: if it cannot be decoded, is truncated, empty or too long, or holds NaN or
            infinite samples.
    """
    try:
        with soundfile.SoundFile(path) as file:
            if _cut_short(file):
                raise AudioError("is truncated")
            if file.frames > longest * file.samplerate:
                raise AudioError(f"is longer than the limit of {longest / 60:.0f} minutes")
            decoded = 0
            while True:
                block = file.read(1 << 20, dtype="float32")
                if not len(block):
                    break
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
    if channels:
        block = block[:, channels]
    audio: Audio = block.mean(axis=1)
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
