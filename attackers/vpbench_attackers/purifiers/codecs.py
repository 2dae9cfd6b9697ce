"""Purifiers that compress and decompress. The container records the codec's delay."""

import io
import warnings
from typing import Annotated

import av
import numpy as np
import soxr
from pydantic import AfterValidator, Field

from vpbench import SAMPLE_RATE, Audio, with_revision

Kbps = Annotated[int, Field(ge=8, le=96)]
TAIL = 2048  # of silence, so that the last samples are in a whole frame
MP3_RATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96)  # in kbit/s, at 16 kHz


def _warn_of_rounding(kbps: int) -> int:
    if kbps not in MP3_RATES:
        nearest = min(MP3_RATES, key=lambda rate: abs(rate - kbps))
        rates = ", ".join(map(str, MP3_RATES))
        message = f"MP3 has no bit rate of {kbps}, so `kbps` is rounded to {nearest}"
        warnings.warn(f"{message}. It has {rates}", stacklevel=1)
    return kbps


@with_revision(1)
def mp3(audio: Audio, kbps: Annotated[Kbps, AfterValidator(_warn_of_rounding)] = 16) -> Audio:
    """Compresses to MP3 at `kbps` kbit/s, or the nearest rate that MP3 has, and decodes again."""
    return _round_trip(audio, "mp3", "libmp3lame", kbps)


@with_revision(1)
def aac(audio: Audio, kbps: Kbps = 20) -> Audio:
    """Compresses to AAC at `kbps` kbit/s, and decodes again."""
    return _round_trip(audio, "mp4", "aac", kbps)  # a bare ADTS stream would lag 1,024 samples


@with_revision(1)
def opus(audio: Audio, kbps: Kbps = 16) -> Audio:
    """Compresses to Opus at `kbps` kbit/s, and decodes again."""
    return _round_trip(audio, "ogg", "libopus", kbps)


def _round_trip(audio: Audio, container: str, codec: str, kbps: int) -> Audio:
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate=SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = 1000 * kbps
        frame = av.AudioFrame.from_ndarray(np.pad(audio, (0, TAIL))[None], "flt", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    with av.open(file, "r", format=container) as source:
        frames = list(source.decode(audio=0))
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return np.asarray(soxr.resample(decoded, frames[0].sample_rate, SAMPLE_RATE)[: len(audio)])
