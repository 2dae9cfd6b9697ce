"""Purifiers that compress and decompress. The container records the codec's delay."""

import io
from typing import Annotated

import av
import numpy as np
import soxr
from pydantic import Field

from vpbench import SAMPLE_RATE, Audio, with_revision

Kbps = Annotated[int, Field(ge=8, le=96)]
TAIL = 2048  # of silence, so that the last samples are in a whole frame


@with_revision(1)
def mp3(audio: Audio, kbps: Kbps = 16) -> Audio:
    """Compresses to MP3 at `kbps` kbit/s, and decodes again."""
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
