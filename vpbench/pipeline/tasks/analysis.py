"""Stores an array for each utterance of a shard: an analysis, or an encoder's features."""

import inspect
import sys
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from vpbench.engine.task import Job, Resources, Task
from vpbench.files import read_json, sha256, walk, write_json
from vpbench.keys import digest
from vpbench.pipeline.tasks.array_file import array_file
from vpbench.pipeline.tasks.output_checks import finite_array
from vpbench.pipeline.tasks.resolved_plugin import PluginFactory, ResolvedPlugin
from vpbench.pipeline.tasks.speech import FEATURES, Speech
from vpbench.plugins.contracts import Analysis, Plugin, analyses_of
from vpbench.plugins.cost_hint import CostHint, filled, seconds_and_bytes
from vpbench.plugins.inputs import HasFeatures
from vpbench.plugins.options import transform
from vpbench.plugins.registry import LOOSE_PREFIX
from vpbench.plugins.source import read_source
from vpbench.problems import input_error

WORK = "work.json"
USUAL_COST = CostHint(per_second=0.1, bytes_per_second=80_000)


@dataclass(frozen=True)
class DeclaredAnalysis:
    """An analysis that a plugin declares.

    Attributes:
        identity: a hash of its class, code, libraries and fields, and the files that those name.
        uses_gpu: as it declares it.
        uses_torch: whether its code imports torch.
    """

    identity: str
    uses_gpu: bool | None
    uses_torch: bool


@dataclass(frozen=True)
class Analyse(Task):
    """Runs one analysis on a shard.

    `owner` is any one of the plugins that declare the analysis, and is no part of the key.
    """

    analysis: str
    speech: Speech
    gpu: bool
    owner: ResolvedPlugin = field(compare=False)

    stage: ClassVar[str] = "analyse"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        index = self.owner.factory.analyses.index(self.analysis)
        hint = filled(self.owner.factory.analysis_hints.get(self.analysis, USUAL_COST), USUAL_COST)
        seconds, size = seconds_and_bytes(hint, self.speech.seconds, len(self.speech.positions))
        owners = self.owner.resources(f"analysis {index + 1} of", seconds, size)
        return replace(owners, gpu=self.gpu)

    def run(self, job: Job) -> None:
        owner = self.owner.plugin(Plugin, job)
        declared = analyses_of(owner)
        analysis = next(each for each in declared if each._features_key == self.analysis)
        vars(analysis)["device"] = job.device
        store_features(job, self.owner, analysis, self.speech)


def store_features(job: Job, resolved: ResolvedPlugin, source: HasFeatures, speech: Speech) -> None:
    """Stores `source.features` of each clip, and the seconds that each took."""
    clips, work = speech.clips("any"), []
    with array_file(job.folder / FEATURES, len(clips)) as append:
        for clip in clips:
            with resolved.working_on(job, [clip]):
                start = time.perf_counter()
                features = finite_array(source.features(clip.audio), "features")
                work.append(time.perf_counter() - start)
            append(features)
    write_json(job.folder / WORK, work)


def analysis_seconds(speech: Speech) -> list[float]:
    """What each utterance's analyses took, which counts towards the speed of every system."""
    each = [read_json(output.folder / WORK) for output in speech.features.values()]
    return [sum(work[i] for work in each) for i in speech.positions]


def declare(analysis: Analysis, factory: PluginFactory) -> DeclaredAnalysis:
    """Works out the identity of an analysis of the plugin that `factory` constructs."""

    def content(value: object) -> object:
        if isinstance(value, str | Path) and str(value) in factory.guessed:
            return str(value), factory.guessed[str(value)]
        if not isinstance(value, Path):
            return value
        if value in factory.hashes:
            return factory.hashes[value]
        files = walk(value) if value.is_dir() else [value]
        return [(file.relative_to(value).as_posix(), sha256(file)) for file in files]

    kind = type(analysis)
    if "__dataclass_fields__" not in vars(kind):
        raise input_error(
            f"the analysis {kind.__name__} must be a dataclass, so that its fields are known"
        )
    file, source = factory.address.file, factory.source  # for a class that no module holds
    if getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind:
        module = None if kind.__module__.startswith(LOOSE_PREFIX) else kind.__module__
        file, root = inspect.getfile(kind), factory.address.root
        source = read_source(Path(file), module, Path(root) if root else None)
    source = replace(source, late_edits=factory.source.late_edits)
    code = (kind.__qualname__, source.files[file], source.whole_hash, source.versions())
    fields = asdict(analysis)  # type: ignore[call-overload]
    identity = digest(code, transform(fields, content), factory.salts)
    return DeclaredAnalysis(identity, analysis.uses_gpu, "torch" in source.libraries)
