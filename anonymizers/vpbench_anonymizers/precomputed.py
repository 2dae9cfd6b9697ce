"""The anonymizer for audio that was anonymized elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from vpbench import Anonymizer, Audio, Clip, Data, PathPattern, Target, Utterance
from vpbench.io import AudioError, audio_files, matching_paths, read_audio, read_pairs, verify_audio


@dataclass
class Precomputed(Anonymizer):
    """Reads each utterance's anonymized audio from a folder.

    folder: holds a file named after each utterance's id, in any audio format and any subfolders.
    With a *, as in "*_mcadams", it is all the folders that match, as the challenge's copies.
    An utterance with two roles needs two files, under subfolders named train, enrol or trial.
    With no file for any training utterance, trained attackers are skipped and it goes unranked.
    targets: a file with `utterance target` on each line, so that attackers such as grl apply.
    """

    folder: PathPattern
    targets: Path | None = None

    revision = 1
    can_be_run = False

    @property
    def names_targets(self) -> bool:
        return len(set(self._target_of.values())) > 1

    def anonymize(self, clip: Clip) -> Audio:
        if speaker := self._target(clip.utterance, clip.role):
            clip.target = Target(speaker)
        (file,) = self._find(clip.utterance, clip.role)
        return read_audio(self._root / file)

    def covers(self, train: Sequence[Utterance]) -> bool:
        return any(self._find(utterance, "train") for utterance in train)

    def check(self, data: Data) -> list[str]:
        if not any(map(Path.is_dir, matching_paths(self.folder))):
            return [f"{self.folder} is not a folder"]
        roles = {"enrol": data.enrol, "trial": data.trial}
        if self.covers(data.train):
            roles["train"] = data.train
        speakers = {u.speaker for u in (*data.train, *data.enrol, *data.trial)}
        problems = []
        users: dict[Path, tuple[str, str, str]] = {}  # the first utterance that each file serves
        for role, utterances in roles.items():
            for utterance in utterances:
                name = f"the {role} utterance {utterance.id!r}"
                if self.targets and not self._target(utterance, role):
                    problems.append(f"{self.targets} has no target for {name}")
                files = self._find(utterance, role)
                if len(files) == 1 and _is_under_other_speaker(files[0], utterance, speakers):
                    files = []
                if not files:
                    problems.append(f"{self.folder} has no file for {name}")
                elif len(files) > 1:
                    problems.append(f"{name} could be {files[0]} or {files[1]}")
                else:
                    user = (role, utterance.id, utterance.sha256)
                    first = users.setdefault(files[0], user)
                    if first != user:
                        other = f"the {first[0]} utterance {first[1]!r}"
                        problems.append(f"{files[0]} would serve as both {name} and {other}")
        for file in users:
            try:
                verify_audio(self._root / file)
            except AudioError as error:
                problems.append(f"{self._root / file} {error}")
        return problems

    @cached_property
    def _root(self) -> Path:
        """The folder that paths are relative to. For a pattern, that is its parent."""
        return self.folder if self.folder.exists() else self.folder.parent

    @cached_property
    def _target_of(self) -> dict[str, str]:
        return read_pairs(self.targets, "utterance target") if self.targets else {}

    def _target(self, utterance: Utterance, role: str) -> str | None:
        return self._target_of.get(f"{role}/{utterance.id}") or self._target_of.get(utterance.id)

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[Path]]:
        """The audio files, by each ending of their path: a/b.wav is under (a, b) and (b,)."""
        files = defaultdict(list)
        for folder in matching_paths(self.folder):
            for name in audio_files(folder):
                file = (folder / name).relative_to(self._root)
                parts = file.with_suffix("").parts
                for start in range(len(parts)):
                    files[parts[start:]].append(file)
        return files

    def _find(self, utterance: Utterance, role: str) -> list[Path]:
        """Returns the files whose paths end in most of the id, which may itself be a path.

        If some of them lie in a folder named after the role, only those count.
        """
        parts = PurePosixPath(utterance.id).parts
        for start in range(len(parts)):
            files = self._by_ending.get(parts[start:], [])
            if start:
                shared = len(parts) - start
                files = [file for file in files if not self._is_anothers(file, utterance, shared)]
            if files:
                return [file for file in files if role in file.parts[:-1]] or files
        return []

    @cached_property
    def _folders(self) -> set[str]:
        return {ending[0] for ending in self._by_ending if len(ending) > 1}

    def _is_anothers(self, file: Path, utterance: Utterance, shared: int) -> bool:
        """Whether a file that has only the last `shared` parts of the id is another recording's.

        It is if the speaker has a folder here and the file lies elsewhere, or if the original
        corpus has another recording where the file lies.
        """
        if len(file.parts) == shared:
            return False
        if utterance.speaker in self._folders and _has_left_speaker(file, utterance):
            return True
        original = utterance.path
        for length in range(shared + 1, min(len(file.parts), len(original.parents)) + 1):
            twin = original.parents[length - 1].joinpath(*file.parts[-length:])
            twin = twin.with_suffix(original.suffix)
            is_in_copy = twin.parent.resolve() == (self._root / file).parent.resolve()
            if twin != original and twin.is_file() and not is_in_copy:
                return True
        return False


def _has_left_speaker(file: Path, utterance: Utterance) -> bool:
    """Whether the id has the speaker's folder, and the file's path does not."""
    in_id = utterance.speaker in PurePosixPath(utterance.id).parts[:-1]
    return in_id and utterance.speaker not in file.parts[:-1]


def _is_under_other_speaker(file: Path, utterance: Utterance, speakers: set[str]) -> bool:
    return _has_left_speaker(file, utterance) and not speakers.isdisjoint(file.parts[:-1])
