"""A few trial utterances before and after each system, for the report page."""

import io
from collections.abc import Iterator, Mapping

from vpbench.data.audio import SAMPLE_RATE, write_audio
from vpbench.engine.worker import Failure
from vpbench.keys import seed_of
from vpbench.pipeline.plan.system_plan import SystemPlan
from vpbench.run_folder.paths import path_of

MOST_CLIPS = 20
CLIP_SECONDS = 15


def clip_files(
    plans: Mapping[str, SystemPlan], failures: Mapping[str, Failure], count: int
) -> Iterator[tuple[str, bytes]]:
    """Yields the path in the run's folder, and the content, of each clip.

    A clip is a speaker's first trial utterance. The `count` speakers are chosen by their ids alone,
    so that systems and runs agree.
    """
    for system, plan in plans.items():
        for dataset, speech in plan.trial.items():
            if _has_failed(plan, dataset, failures):
                continue
            first = {}
            for part in speech:
                for utterance in part.shard.utterances:
                    if utterance.speaker not in first:
                        first[utterance.speaker] = (part, utterance)
            speakers = sorted(first, key=seed_of)[:count]
            for number, speaker in enumerate(speakers, 1):
                part, utterance = first[speaker]
                clip = next(clip for clip in part.clips("trial") if clip.utterance == utterance)
                file = io.BytesIO()
                write_audio(file, clip.excerpt(0, CLIP_SECONDS * SAMPLE_RATE), "FLAC")
                name = path_of("clips", system, dataset, str(number))
                yield name.removesuffix(".csv") + ".flac", file.getvalue()


def _has_failed(plan: SystemPlan, dataset: str, failures: Mapping[str, Failure]) -> bool:
    """Whether making or checking the system's audio of an evaluation set failed."""
    outputs = [part.audio for part in plan.trial[dataset] if part.audio]
    if dataset in plan.audio:
        outputs.append(plan.audio[dataset])
    return any(output.key in failures for output in outputs)
