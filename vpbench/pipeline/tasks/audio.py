"""The tasks that make audio, and the record of what they made."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from vpbench.data.audio import SAMPLE_RATE, Audio, write_audio
from vpbench.engine.task import Job
from vpbench.files import read_json, write_json
from vpbench.pipeline.tasks.analysis import analysis_seconds
from vpbench.pipeline.tasks.output_checks import finite_array, one_for_each
from vpbench.pipeline.tasks.shard import ShardTask
from vpbench.pipeline.tasks.smaller_batches import within_memory
from vpbench.pipeline.tasks.speech import RECORDS, Speech, target_pool
from vpbench.pipeline.tasks.targets import TargetPolicy
from vpbench.plugins.contracts import Anonymizer, Purifier
from vpbench.plugins.cost_hint import CostHint
from vpbench.plugins.inputs import Clip

SILENT_DBFS = -70
CLIPPED_SHARE = 0.01
FLAC_BYTES = 20_000  # for a second of speech


@dataclass(frozen=True)
class Anonymize(ShardTask):
    """Stores a shard's anonymized audio, and a record of each utterance.

    `seed` holds the protocol's seed, the system's name and which copy of the speech this is.
    """

    role: str
    seed: tuple[int, str, int]
    policy: TargetPolicy | None = None
    targets: tuple[Speech, ...] = ()

    stage: ClassVar[str] = "anonymize"
    version: ClassVar[int] = 1
    verb: ClassVar[str] = "anonymizing with"
    usual_cost: ClassVar[CostHint] = CostHint(per_second=0.01, bytes_per_second=FLAC_BYTES)

    def run(self, job: Job) -> None:
        anonymizer = self.resolved.plugin(Anonymizer, job)
        clips = self.speech.clips(self.role, self.seed)
        if self.policy:
            pool = target_pool(self.targets)
            gender_of = {speaker: target.gender for speaker, target in pool.items()}
            for clip in clips:
                speaker = self.policy.draw(gender_of, clip.utterance, self.role, self.seed)
                clip.target = pool[speaker]
        # A large shard can take hours with a slow method, so each finished batch outlives a kill.
        records, analysed = _finished(job.scratch), analysis_seconds(self.speech)
        for positions in self.speech.shard.batches(anonymizer.batch_size):
            if all(i in records for i in positions):
                continue
            batch = [clips[i] for i in positions]
            with self.resolved.working_on(job, batch):
                start = time.perf_counter()
                outputs = one_for_each(within_memory(anonymizer.anonymize_batch, batch), batch)
                work = (time.perf_counter() - start) / len(batch)
                for i, output in zip(positions, outputs, strict=True):
                    records[i] = _store(job.scratch, i, clips[i], output)
                    records[i]["work"] = work + analysed[i]
                    write_json(job.scratch / f"{i}.json", [records[i], _state(job.scratch, i)])
        for i in records:
            (job.scratch / f"{i}.flac").rename(job.folder / f"{i}.flac")
        write_json(job.folder / RECORDS, [records[i] for i in range(len(clips))])


@dataclass(frozen=True)
class Purify(ShardTask):
    """Stores a shard's audio after one purifier."""

    role: str
    seed: tuple[int, ...]

    stage: ClassVar[str] = "purify"
    version: ClassVar[int] = 1
    verb: ClassVar[str] = "purifying with"
    usual_cost: ClassVar[CostHint] = CostHint(per_second=0.004, bytes_per_second=FLAC_BYTES)

    def run(self, job: Job) -> None:
        purifier = self.resolved.plugin(Purifier, job)
        records = []
        for i, clip in enumerate(self.speech.clips(self.role, self.seed)):
            with self.resolved.working_on(job, [clip]):
                records.append(_store(job.folder, i, clip, purifier.purify(clip.audio, clip.rng)))
        write_json(job.folder / RECORDS, records)


def _finished(scratch: Path) -> dict[int, dict[str, object]]:
    """The records that a killed try left, by position, as far as their audio is whole."""
    records = {}
    for file in scratch.glob("[0-9]*.json"):
        with suppress(OSError, ValueError):
            record, state = read_json(file)
            if state == _state(scratch, int(file.stem)):
                records[int(file.stem)] = record
    return records


def _state(folder: Path, position: int) -> list[int]:
    """The size and modification time of an utterance's audio, which any damage changes."""
    stat = (folder / f"{position}.flac").stat()
    return [stat.st_size, stat.st_mtime_ns]


def _store(folder: Path, position: int, clip: Clip, output: object) -> dict[str, object]:
    """Checks and writes what a plugin returned, and returns its record."""
    audio = finite_array(finite_array(output, "audio", 1).astype(np.float32), "audio")
    write_audio(folder / f"{position}.flac", audio)
    return {
        "target": clip.target and clip.target.speaker,
        "target_gender": clip.target and clip.target.gender,
        "seconds": len(audio) / SAMPLE_RATE,
        "peak": round(float(np.abs(audio).max()), 5),
        # Only what the system did counts: a silent input may stay silent.
        "silent": int(_is_silent(audio) and not _is_silent(clip.audio)),
        "clipped": int(_is_clipped(audio) and not _is_clipped(clip.audio)),
    }


def _is_silent(audio: Audio) -> bool:
    return bool(audio.std(dtype=np.float64) < 10 ** (SILENT_DBFS / 20))


def _is_clipped(audio: Audio) -> bool:
    level = np.abs(audio)
    return not _is_silent(audio) and bool(np.mean(level > 0.999 * level.max()) > CLIPPED_SHARE)
