"""The files that go in, each as one voice for each channel, and the files that come out."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from vpbench.data.audio import SAMPLE_RATE, Audio, AudioError, Part
from vpbench.data.decoders import open_audio
from vpbench.data.folder import audio_files, read_folder
from vpbench.data.inventory import take_inventory
from vpbench.data.utterance import Listed, Utterance
from vpbench.files import atomic, check_writable
from vpbench.problems import input_error, join_names, path_suggestion

OUTPUT_SUFFIXES = (".wav", ".flac")

logger = logging.getLogger("vpbench")


@dataclass(frozen=True)
class Recording:
    """An audio file to anonymize.

    Attributes:
        destination: the file to write.
        rate: the samples per second of the input.
        channels: for each channel to write, the id of its utterance. Equal channels share one.
    """

    destination: Path
    rate: int
    channels: tuple[str, ...]

    def write(self, outputs: Mapping[str, Audio], keep_rate: bool) -> None:
        """Writes the anonymized utterances, by their ids, as the channels of one file."""
        samples = np.zeros((max(map(len, outputs.values())), len(self.channels)))
        for channel, name in enumerate(self.channels):
            samples[: len(outputs[name]), channel] = outputs[name]
        rate = self.rate if keep_rate else SAMPLE_RATE
        if rate != SAMPLE_RATE:
            samples = soxr.resample(samples, SAMPLE_RATE, rate)
        scale = 32768 / max(1.0, float(np.abs(samples).max(initial=0)))  # and never clip
        with atomic(self.destination) as temporary:
            whole = np.round(samples * scale).clip(-32768, 32767).astype(np.int16)
            soundfile.write(temporary, whole, rate)


def find_recordings(
    source: Path, destination: Path, mix: bool, cache: Path
) -> tuple[list[Recording], tuple[Utterance, ...]]:
    """A folder is mirrored as WAV files. A file's speaker is its first subfolder, or itself.

    With `mix`, a file's channels are one utterance, and otherwise each is one.
    """
    root, files, outputs = _files(source, destination)
    recordings, listed = [], []
    for file, output in zip(files, outputs, strict=True):
        name, path = file.with_suffix("").as_posix(), (root / file).absolute()
        speaker = name.partition("/")[0]
        rate, first_equal = _channels_of(path)
        if mix or set(first_equal) == {0}:
            listed.append(Listed(Utterance(name, speaker, path)))
            recordings.append(Recording(output, rate, (name,) * (1 if mix else len(first_equal))))
            continue
        for channel in sorted(set(first_equal)):
            label, part = f"#{channel}", Part(channels=(channel,))
            listed.append(Listed(Utterance(name + label, speaker + label, path, part=part)))
        recordings.append(Recording(output, rate, tuple(f"{name}#{n}" for n in first_equal)))
    apart = [each.destination.name for each in recordings if len(set(each.channels)) > 1]
    if apart:
        logger.warning(
            "note: the channels of %s are anonymized apart, as different speakers. "
            "If they are one speaker's, give --channels mix",
            join_names(apart, 3),
        )
    return recordings, take_inventory(listed, cache)


def read_targets(folder: Path, cache: Path) -> tuple[Utterance, ...]:
    """The speech of --targets: a subfolder for each speaker, or the files of a single one."""
    if not folder.is_dir():
        raise input_error(f"--targets {folder} is not a folder.{path_suggestion(folder)}")
    files = audio_files(folder)
    if not files:
        raise input_error(f"--targets {folder} holds no audio files")
    if any(len(file.parts) > 1 for file in files):
        return take_inventory(read_folder(folder.absolute()), cache)
    speaker = folder.resolve().name
    listed = [Listed(Utterance(file.stem, speaker, (folder / file).absolute())) for file in files]
    return take_inventory(listed, cache)


def _files(source: Path, destination: Path) -> tuple[Path, Sequence[Path], Sequence[Path]]:
    """The folder of the inputs, their paths below it, and the output for each."""
    if source.is_dir():
        root, files = source, audio_files(source)
        if not files:
            raise input_error(f"{source} holds no audio files")
        if destination.resolve().is_relative_to(source.resolve()):
            raise input_error(f"{destination} lies within {source}; choose a folder outside it")
        outputs = [destination / file.with_suffix(".wav") for file in files]
    elif source.is_file():
        root, files = source.parent, [Path(source.name)]
        outputs = [destination / f"{source.stem}.wav" if destination.is_dir() else destination]
        if outputs[0].suffix.lower() not in OUTPUT_SUFFIXES:
            raise input_error(
                f"{destination} must end in .wav or .flac, or be a folder that exists"
            )
    else:
        raise input_error(f"there is no {source}.{path_suggestion(source)}")
    inputs, written = {(root / file).resolve() for file in files}, dict[Path, Path]()
    for file, output in zip(files, outputs, strict=True):
        if output.resolve() in inputs:
            raise input_error(f"{output} is an input, and would be overwritten")
        if written.setdefault(output, file) != file:
            raise input_error(f"{written[output]} and {file} would both be written to {output}")
    check_writable(destination if source.is_dir() else outputs[0].parent, "output")
    return root, files, outputs


def _channels_of(path: Path) -> tuple[int, list[int]]:
    """A file's rate, and for each channel the first one that has the same samples.

    Mono speech is often saved as stereo. Two draws of it would give an attacker two tries.
    """
    try:
        with open_audio(path) as file:
            equal = None
            for block in file.blocks():
                here = np.array([(block == channel[:, None]).all(axis=0) for channel in block.T])
                equal = here if equal is None else equal & here
                if equal.sum() <= len(equal):
                    return file.rate, list(range(len(equal)))
            return file.rate, [0] if equal is None else equal.argmax(axis=0).tolist()
    except AudioError as error:
        raise input_error(f"{path} {error}") from None
