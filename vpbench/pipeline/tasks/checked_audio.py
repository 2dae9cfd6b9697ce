"""The tasks that compare a system's outputs with their sources, and sum up what they found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np

from vpbench.csvfile import write_csv
from vpbench.data.audio import SAMPLE_RATE, write_audio
from vpbench.engine.task import Job, Output, Resources, Task
from vpbench.files import read_json, write_json
from vpbench.pipeline.audio_checks.comparison import Comparison, compare
from vpbench.pipeline.audio_checks.envelopes import outline
from vpbench.pipeline.audio_checks.frames import Frames
from vpbench.pipeline.audio_checks.padding import find_speech
from vpbench.pipeline.audio_checks.splits import Checked, Habits, counts, finding, unlike_splits
from vpbench.pipeline.audio_checks.swaps import Sources
from vpbench.pipeline.tasks.speech import RECORDS, Shards, Speech
from vpbench.plugins.inputs import Clip

COMPARISONS, OUTLINES, TRIMMED = "comparisons.json", "outlines.npy", "trimmed.json"


@dataclass(frozen=True)
class CheckAudio(Task):
    """Compares a shard of anonymized speech with its source.

    Where the system added sounds to the speech, it also stores the output without them.
    """

    speech: Speech

    stage: ClassVar[str] = "compare"
    version: ClassVar[int] = 2

    @property
    def resources(self) -> Resources:
        return Resources("comparing outputs with their sources", self.speech.seconds / 400)

    def run(self, job: Job) -> None:
        sources = Speech(self.speech.shard).clips("any")
        comparisons, outlines, trimmed_seconds = [], [], {}
        for i, clip in enumerate(self.speech.clips("any")):
            output, source = Frames(clip.audio), Frames(sources[i].audio)
            found = find_speech(output, source)
            if found.speech is not output:
                write_audio(job.folder / f"{i}.flac", found.speech.audio)
                trimmed_seconds[i] = len(found.speech.audio) / SAMPLE_RATE
            comparisons.append(asdict(compare(found.speech, source, found.lost_sounds)))
            outlines.append(outline(source.envelope))
        write_json(job.folder / TRIMMED, trimmed_seconds)
        write_json(job.folder / COMPARISONS, comparisons)
        np.save(job.folder / OUTLINES, np.array(outlines, np.float32))


@dataclass(frozen=True)
class CheckedSpeech(Speech):
    """Anonymized speech as attackers hear it. `checks` is the output of its `CheckAudio`."""

    checks: Output = field(kw_only=True)

    def clips(self, role: str, seed: object = None) -> list[Clip]:
        clips, trimmed = super().clips(role, seed), read_json(self.checks.folder / TRIMMED)
        for i, clip in zip(self.positions, clips, strict=True):
            if str(i) in trimmed:
                clip._path, clip._seconds = self.checks.folder / f"{i}.flac", trimmed[str(i)]
        return clips


@dataclass(frozen=True)
class DescribeAudio(Task):
    """A system's record for each utterance of an evaluation set, and the sums for each split.

    `speech` has that of "enrol" and "trial", and that of "train" if an attacker hears it.
    """

    speech: dict[str, Shards]

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 2

    def run(self, job: Job) -> None:
        splits: dict[str, list[Checked]] = defaultdict(list)
        records: dict[str, list[dict[str, Any]]] = defaultdict(list)
        originals, outlines = [], []
        for role, speech in self.speech.items():
            for part in speech:
                assert isinstance(part, CheckedSpeech) and part.audio
                own = read_json(part.audio.folder / RECORDS)
                records[role] += own
                splits[role] += _checked(part, own)
                originals += Speech(part.shard).clips("any")
                outlines.append(np.load(part.checks.folder / OUTLINES))
        habits, sources = Habits.of(splits), Sources(originals, np.concatenate(outlines))

        columns = ("target", "seconds", "peak", "silent", "clipped")
        rows = []
        sums: dict[str, Any] = defaultdict(int)
        for role in ("enrol", "trial"):
            for record, output in zip(records[role], splits.get(role, ()), strict=True):
                utterance = output.clip.utterance
                labels = [role, utterance.id, utterance.speaker, utterance.gender]
                rows.append([*labels, *map(record.get, columns), finding(output, habits)])
                sums["utterances"] += 1
                sums["seconds"] += utterance.seconds
                for name in ("silent", "clipped", "work"):
                    sums[name] += record[name]
        header = ("role", "utterance", "speaker", "gender", *columns, "finding")
        write_csv(job.folder / "table.csv", header, rows)
        sums["splits"] = {role: counts(split, habits, sources) for role, split in splits.items()}
        sums["unlike_splits"] = unlike_splits(splits)
        write_json(job.folder / "summary.json", sums)


def _checked(part: CheckedSpeech, records: Sequence[dict[str, Any]]) -> Iterator[Checked]:
    trimmed = read_json(part.checks.folder / TRIMMED)
    comparisons = read_json(part.checks.folder / COMPARISONS)
    for i, clip in enumerate(part.clips("any")):
        silent = bool(records[i]["silent"])
        yield Checked(clip, Comparison(**comparisons[i]), silent, str(i) in trimmed)
