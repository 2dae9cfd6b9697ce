"""Reads audio files as mono float32 at 16 kHz, writes them, and checks that they are whole."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from vpbench.data.decoders import AudioError as AudioError
from vpbench.data.decoders import Block, open_audio, open_buffer

#: Mono audio at `SAMPLE_RATE`: a one-dimensional float32 array, with full scale at -1 and 1.
Audio = NDArray[np.float32]

#: The samples per second of all audio that plugins get and return. Files are resampled to it.
SAMPLE_RATE = 16000
LONGEST_SECONDS = 3600
#: The endings of the formats that corpora are usually kept in.
USUAL_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus")
#: The endings of all files that count as audio. One that we cannot decode is then reported.
SUFFIXES = (
    *USUAL_SUFFIXES,
    *(".m4a", ".m4b", ".mp4", ".mov", ".3gp", ".aac", ".amr", ".webm", ".mka", ".mkv", ".wma"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".nist", ".w64", ".rf64", ".wave"),
    *(".oga", ".spx", ".mp2", ".ape", ".wv", ".gsm", ".pcm", ".raw"),
    *(".3ga", ".3gpp", ".weba", ".ac3", ".avi", ".bwf", ".snd", ".wv1"),
)
#: Channels cancel if their sum has less than this share of the energy that they have apart.
LEAST_ENERGY_IN_SUM = 0.1
CHANNELS_CANCEL = "has channels in opposite phase, which cancel when mixed to mono; keep only one"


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


@dataclass(frozen=True)
class Contents:
    """What decoding a whole file showed. `rate` is its own number of samples per second."""

    seconds: float
    rate: int
    channels: int
    channels_cancel: bool


def read_audio(
    path: Path | BinaryIO, start: int = 0, stop: int | None = None, part: Part | None = None
) -> Audio:
    """Reads an audio file as mono at 16 kHz. Channels are averaged, and other rates resampled.

    Args:
        path: a file in any usual format, such as WAV, FLAC, MP3, Ogg, Opus or M4A. It may also be
            a file that is open for reading bytes, in a format of the soundfile package.
        start: the first sample to return, counted at 16 kHz.
        stop: the sample after the last to return, or None for the end.
        part: a segment of the file, as in `Utterance.part`. `start` and `stop` count within it.

    Returns:
        The samples, as a one-dimensional float32 array.

    Raises:
        AudioError: if the file cannot be decoded.
    """
    part = part or Part()
    with open_audio(Path(path)) if isinstance(path, str | PathLike) else open_buffer(path) as file:
        first = round(part.start * file.rate)
        last = None if part.end is None else round(part.end * file.rate)
        if file.rate == SAMPLE_RATE and file.seeks_exactly:
            if stop is not None:
                last = first + stop if last is None else min(last, first + stop)
            return _mono(file.read(first + start, last), part.channels)
        whole = _mono(file.read(first, last), part.channels)
        audio: Audio = soxr.resample(whole, file.rate, SAMPLE_RATE)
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
        AudioError: if it cannot be decoded, is truncated, empty or too long, holds NaN or infinite
            samples, or has channels that cancel each other.
    """
    contents = scan_audio(path, longest)
    if contents.channels_cancel:
        raise AudioError(CHANNELS_CANCEL)
    return contents.seconds


def scan_audio(path: Path, longest: float) -> Contents:
    """As `verify_audio`, but channels that cancel are no error: a segment may use only one."""
    frames = channels = 0
    energy_apart = energy_in_sum = 0.0
    with open_audio(Path(path)) as file:
        for block in file.blocks():
            frames, channels = frames + len(block), block.shape[1]
            if frames > longest * file.rate:
                raise AudioError(f"is longer than the limit of {longest / 60:.0f} minutes")
            if not np.isfinite(block).all():
                raise AudioError("holds NaN or infinite samples")
            if channels > 1:
                centred = block - block.mean(axis=0, dtype=np.float64)
                energy_apart += float(np.square(centred).sum())
                energy_in_sum += float(np.square(centred.sum(axis=1)).sum())
        file.check_whole(frames)
    if frames * SAMPLE_RATE < file.rate:
        raise AudioError("holds no audio")
    cancel = energy_in_sum < LEAST_ENERGY_IN_SUM * energy_apart
    return Contents(frames / file.rate, file.rate, channels, cancel)


def _mono(block: Block, channels: tuple[int, ...]) -> Audio:
    if channels:
        block = block[:, channels]
    audio: Audio = block.mean(axis=1)
    return audio
