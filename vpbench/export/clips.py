"""A few trial utterances before and after each system, for the report page."""

import io
from collections.abc import Iterator, Mapping

from vpbench.data.audio import SAMPLE_RATE, write_audio
from vpbench.engine.worker import Failure
from vpbench.keys import seed_of
from vpbench.pipeline.plan.system_plan import SystemPlan
from vpbench.run_folder.paths import path_of

MOST_CLIPS, CLIP_SECONDS = 20, 15


def clip_files(
    plans: Mapping[str, SystemPlan], failures: Mapping[str, Failure], count: int
) -> Iterator[tuple[str, bytes]]:
    """One each of `count` speakers, chosen by their ids alone, so that runs agree."""
    for system, plan in plans.items():
        for dataset, speech in plan.trial.items():
            if any(part.audio and part.audio.key in failures for part in speech) or (
                dataset in plan.audio and plan.audio[dataset].key in failures
            ):
                continue
            first = {
                u.speaker: (part, u) for part in speech[::-1] for u in part.shard.utterances[::-1]
            }
            for number, speaker in enumerate(sorted(first, key=seed_of)[:count], 1):
                part, utterance = first[speaker]
                clip = next(clip for clip in part.clips("trial") if clip.utterance == utterance)
                file = io.BytesIO()
                write_audio(file, clip.excerpt(0, CLIP_SECONDS * SAMPLE_RATE), "FLAC")
                name = path_of("clips", system, dataset, str(number))
                yield name.removesuffix(".csv") + ".flac", file.getvalue()
