"""The files of `vpbench anonymize`: which go in, and where each comes out."""

from dataclasses import dataclass
from pathlib import Path

from vpbench.data.audio import write_audio
from vpbench.data.folder import audio_files
from vpbench.data.inventory import take_inventory
from vpbench.data.utterance import Listed, Utterance
from vpbench.files import atomic, check_writable
from vpbench.pipeline.tasks.speech import Speech
from vpbench.problems import input_error, path_suggestion

OUTPUT_SUFFIXES = (".wav", ".flac")


@dataclass(frozen=True)
class Recordings:
    """The audio files to anonymize, and the file to write for each utterance's id."""

    utterances: tuple[Utterance, ...]
    destinations: dict[str, Path]

    def export(self, speech: tuple[Speech, ...]) -> None:
        """Writes the anonymized speech to the destinations."""
        for part in speech:
            for clip in part.clips("trial"):
                with atomic(self.destinations[clip.utterance.id]) as temporary:
                    write_audio(temporary, clip.audio)


def find_recordings(source: Path, destination: Path, cache: Path) -> Recordings:
    """A folder is mirrored as WAV files. A file's speaker is its first subfolder, or itself."""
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
    inputs = {(root / file).resolve() for file in files}
    for output in outputs:
        if output.resolve() in inputs:
            raise input_error(f"{output} is an input, and would be overwritten")
    check_writable(destination if source.is_dir() else outputs[0].parent, "output")
    ids = [file.with_suffix("").as_posix() for file in files]
    listed = [
        Listed(Utterance(name, name.partition("/")[0], (root / file).absolute()))
        for name, file in zip(ids, files, strict=True)
    ]
    return Recordings(take_inventory(listed, cache), dict(zip(ids, outputs, strict=True)))
