"""Opens an audio file with the library that reads all of it, and notices if it was cut off.

libsndfile reads most files. FFmpeg reads the formats that libsndfile lacks, such as M4A, and the
files whose header does not give their true length, at which libsndfile would stop.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

if TYPE_CHECKING:
    from av.container import InputContainer

#: Samples at the file's own rate, with a row for each instant and a column for each channel.
Block = NDArray[np.float32]

BLOCK_FRAMES = 1 << 20
UNKNOWN_LENGTH = 2**63 - 1  # as libsndfile reports it
MP3_FRAME = 1152  # the most samples in one
MOST_PADDING = 4096  # samples that an encoder adds to fill its last frames
# FFmpeg also opens playlists, which name other files and addresses. Those are not among these.
FFMPEG_FORMATS = "aac,amr,ape,asf,flac,matroska,mov,mp3,nistsphere,wav,wv"
# How libsndfile's log gives the stated and the true size of a WAV, AIFF, AU, W64 or RF64 file.
SIZES = re.compile(
    r"^ *(?:data|SSND|Data Size|riff|Riff size) +: (\d+) \(should be (\d+)\)", re.MULTILINE
)


class AudioError(Exception):
    """An audio file cannot be used. The message follows the file's name, as in "is truncated"."""


class Libsndfile:
    """An audio file that libsndfile has opened."""

    def __init__(self, file: soundfile.SoundFile, path: Path) -> None:
        self.file, self.path = file, path
        self.rate: int = file.samplerate
        self.seeks_exactly = file.format in ("WAV", "FLAC")

    def read(self, first: int, last: int | None) -> Block:
        if first:
            self.file.seek(min(first, self.file.frames))
        count = -1 if last is None else max(0, last - first)
        block: Block = self.file.read(count, "float32", always_2d=True)
        return block

    def blocks(self) -> Iterator[Block]:
        while len(block := self.read(0, BLOCK_FRAMES)):
            yield block

    def check_whole(self, decoded: int) -> None:
        """Raises AudioError if the file should hold more or less than `decoded` frames."""
        file = self.file
        # libsndfile reads most cut files without an error, and says so only in its log.
        for stated, found in SIZES.findall(file.extra_info):
            # A program that writes to a pipe cannot know the size, and claims 2 or 4 GB.
            if int(found) < int(stated) < 0x7F000000:
                raise AudioError("is truncated")
        if re.search("lacks an end-of-stream|Junk after the last page", file.extra_info):
            raise AudioError("is truncated, or is several Ogg files joined")
        if decoded < self._stated_frames():
            raise AudioError("is truncated")
        if file.format in ("WAV", "WAVEX") and _goes_on_after_riff(self.path):
            raise AudioError("is longer than its header says; convert it again")

    def _stated_frames(self) -> int:
        if self.file.format == "MP3" and not _has_xing_frame(self.path):
            return 0
        if self.file.format == "NIST":
            count = re.search(rb"sample_count -i (\d+)", _bytes_at(self.path, 0, 1024))
            return int(count[1]) if count else 0
        return int(self.file.frames)


class FFmpeg:
    """An audio file that FFmpeg has opened. It is always decoded from its start."""

    seeks_exactly = False

    def __init__(self, container: "InputContainer") -> None:
        self.container, self.stream = container, container.streams.audio[0]
        frames = container.decode(self.stream)
        first = next(frames, None)
        if first is None:
            raise AudioError("holds no audio")
        self.rate: int = first.sample_rate
        self.frames = chain([first], frames)

    def read(self, first: int, last: int | None) -> Block:
        kept, position = [], 0
        for block in self.blocks():
            end = None if last is None else last - position
            kept.append(block[max(0, first - position) : end].copy())
            position += len(block)
            if last is not None and position >= last:
                break
        return np.concatenate(kept)

    def blocks(self) -> Iterator[Block]:
        from av import AudioResampler

        to_float = AudioResampler("flt")
        stated, position = self._stated_frames(), 0
        for frame in self.frames:
            try:
                converted = to_float.resample(frame)
            except ValueError:
                raise AudioError("changes its sample rate or its channels midway") from None
            for each in converted:
                block = np.asarray(each.to_ndarray(), np.float32).reshape(each.samples, -1)
                if position < stated < position + len(block):
                    block = block[: stated - position]  # the rest is the encoder's padding
                position += len(block)
                yield block

    def check_whole(self, decoded: int) -> None:
        """Raises AudioError if the file should hold more than `decoded` frames."""
        stated = self._stated_frames()
        if "matroska" in self.container.format.name and len(self.container.streams) == 1:
            stated = (self.container.duration or 0) * self.rate // 1_000_000
        if decoded < stated - MOST_PADDING:
            raise AudioError("is truncated")

    def _stated_frames(self) -> int:
        """The length that the header gives, or 0 in formats where FFmpeg only estimates one."""
        if self.container.format.name in ("aac", "amr", "asf", "mp3", "wav"):
            return 0
        return round((self.stream.duration or 0) * (self.stream.time_base or 0) * self.rate)


@contextmanager
def open_audio(path: Path) -> Iterator[Libsndfile | FFmpeg]:
    """Opens a file for one pass. Any failure to decode it raises AudioError."""
    suffix = path.suffix.lower()
    if suffix == ".raw" or (suffix == ".pcm" and _bytes_at(path, 0, 4) != b"RIFF"):
        raise AudioError("has no header that gives its sample rate; convert it to WAV")
    try:
        file = soundfile.SoundFile(path)
    except soundfile.LibsndfileError as error:
        if _bytes_at(path, 0, 4) == b"RIFF":  # FFmpeg would read a broken one without a word
            raise _undecodable(error.error_string) from None
    else:
        with file:
            if _reads_to_the_end(file, path):
                try:
                    yield Libsndfile(file, path)
                except soundfile.LibsndfileError as error:
                    raise _undecodable(error.error_string) from None
                return
    with _container(path) as container:
        yield FFmpeg(container)


@contextmanager
def open_buffer(buffer: BinaryIO) -> Iterator[Libsndfile]:
    """Opens audio that has no path, such as that in an `io.BytesIO`, to read it unchecked."""
    with soundfile.SoundFile(buffer) as file:
        yield Libsndfile(file, Path())


@contextmanager
def _container(path: Path) -> Iterator["InputContainer"]:
    import av  # takes a while, and most corpora never need it

    options = {"format_whitelist": FFMPEG_FORMATS}
    try:
        with av.open(
            f"file:{path}", container_options=options, metadata_errors="ignore"
        ) as container:
            if not container.streams.audio:
                raise AudioError("holds no audio")
            yield container
    except av.FFmpegError as error:
        raise _undecodable(error.strerror) from None


def _undecodable(reason: str | None) -> AudioError:
    return AudioError(f"is truncated or cannot be decoded ({reason})")


def _reads_to_the_end(file: soundfile.SoundFile, path: Path) -> bool:
    """Whether libsndfile will, which stops at the length that it read or guessed on opening."""
    if file.format in ("WAV", "FLAC"):  # written to a pipe, they may state none
        return file.frames not in (0, UNKNOWN_LENGTH)
    if file.format != "MP3":
        return True
    with _container(path) as container:
        stream = container.streams.audio[0]
        ticks = sum(packet.duration or 0 for packet in container.demux(stream))
        present = ticks * (stream.time_base or 0) * file.samplerate
    return bool(present <= file.frames + (MOST_PADDING if _has_xing_frame(path) else MP3_FRAME))


def _has_xing_frame(path: Path) -> bool:
    """That first frame is the only place where an MP3 file states its length."""
    start = 0
    while (tag := _bytes_at(path, start, 10)).startswith(b"ID3"):
        size = 0
        for byte in tag[6:]:
            size = size << 7 | byte
        start += 10 + size
    return bool(re.search(b"Xing|Info", _bytes_at(path, start, 2048)))


def _goes_on_after_riff(path: Path) -> bool:
    """Whether samples follow the stated end, as when a recorder stopped before it could say so."""
    header = _bytes_at(path, 0, 8)
    if not header.startswith(b"RIFF") or int.from_bytes(header[4:], "little") < 36:
        return False
    rest = _bytes_at(path, 8 + int.from_bytes(header[4:], "little"), 1 << 16)
    is_tag = re.match(rb"\0?(ID3|id3 |LIST|APETAGEX)", rest)
    return len(rest.strip(b"\0")) > MOST_PADDING and not is_tag


def _bytes_at(path: Path, start: int, count: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(count)
    except OSError as error:
        raise AudioError(f"cannot be read ({error.strerror})") from None
