"""The two files that every table is derived from: results.csv and run.json.

Field names are stored, so they never change. A new field needs a default, for older runs.
"""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from vpbench.plugins.contracts import Metric
from vpbench.protocol.layout import Layout
from vpbench.protocol.schema import DisplayName, Ranking

FORMAT = 1


@dataclass(frozen=True)
class ResultRow:
    """A row of results.csv: one value of one metric, with its 95% interval and its sample size."""

    system: str
    dataset: str
    attacker: str
    metric: str
    group: str
    value: float
    low: float | None
    high: float | None
    n: int


class PluginMetadata(BaseModel):
    """A plugin as a run had it set up.

    Attributes:
        use: how the protocol names it.
        options: with the defaults filled in.
        at_default: the options that have their default values.
        source: a hash of the bytes of its own files.
        code: a hash of their syntax trees, which ignores comments. Older runs lack it.
        revision: the one that it declares, if any.
        modules: the `REVISION` of each public module that it uses.
        libraries: the version of each library that it imports.
        files: a hash of each model or file that it reads.
        encoders: the protocol's encoders that its options name.
        variant: how it differs from the published method.
        marks: an encoder's fingerprints, or those of the encoders that a system trained against.
    """

    use: str
    options: dict[str, Any] = {}
    at_default: list[str] = []
    source: str = ""
    code: str = ""
    revision: int | None = None
    modules: dict[str, int] = {}
    libraries: dict[str, str] = {}
    files: dict[str, str] = {}
    encoders: list[str] = []
    variant: str = ""
    marks: list[str] = []


class SplitMetadata(BaseModel):
    """How a system's outputs on one split compare with their sources. Each field counts outputs.

    Attributes:
        utterances: all of them.
        exposed: those that are still the source's own recording.
        lost: those that are silent, noise, cut short or backwards.
        swapped: those that were made from another utterance.
        padded: those with much added sound that may be speech.
        unrelated: those of a system that says the words anew, which the comparison cannot follow.
        trimmed: those from which added sounds were taken out for the attackers.
    """

    utterances: int
    exposed: int = 0
    lost: int = 0
    swapped: int = 0
    padded: int = 0
    unrelated: int = 0
    trimmed: int = 0


class AudioMetadata(BaseModel):
    """How many of a system's outputs on one evaluation set there are, and how many are spoilt.

    Attributes:
        splits: for "enrol", "trial" and, if an attacker heard it, "train". Older runs lack them.
        unlike_splits: the pairs of those to which the system plainly did different things.
    """

    utterances: int
    silent: int
    clipped: int
    splits: dict[str, SplitMetadata] = {}
    unlike_splits: list[tuple[str, str]] = []


class SystemMetadata(BaseModel):
    """An anonymizer, or the control, and what happened to it in a run.

    Attributes:
        plugin: None for the control.
        changes_voice: whether it does so on purpose.
        in_sample: whether it was fitted on the attackers' training speakers.
        known_speakers: by evaluation set, how many speakers it met in another protocol's training.
        failures: what went wrong.
        missed: the attackers that apply to it, but that it could not face.
        not_applicable: the attackers that need target speakers, where it draws none, and the
            floors that read transcripts, where the corpus lacks some.
        audio: by evaluation set.
        missing: utterances without a value, by evaluation set, then metric, then reason.
        not_run_by: the attackers that would have run it with draws of their own, and could not.
        intervals: of its verdict, by evaluation set and group of trials. Older runs lack them.
        tests: by evaluation set and other system, whether it was shown to be the more private.
        worst_speakers: with `group_by`, for each evaluation set: the enrolled speaker with the
            lowest equal error rate under the strongest attack, that rate, and their utterances.
        sweep: the entry whose sweep gave it, if any.
        swept: its value of each option of that sweep.
    """

    plugin: PluginMetadata | None = None
    changes_voice: bool = False
    in_sample: bool = False
    known_speakers: dict[str, int] = {}
    failures: list[str] = []
    missed: list[str] = []
    not_applicable: list[str] = []
    audio: dict[str, AudioMetadata] = {}
    missing: dict[str, dict[str, dict[str, int]]] = {}
    not_run_by: list[str] = []
    intervals: dict[str, dict[str, tuple[float, float]]] = {}
    tests: dict[str, dict[str, bool]] = {}
    worst_speakers: dict[str, tuple[str, float, int]] = {}
    sweep: str = ""
    swept: dict[str, Any] = {}


class AttackerMetadata(BaseModel):
    """An attacker as a run had it set up.

    Attributes:
        trained: whether it learns from each system's output.
        encoders: those that it uses, also through its members.
        purifiers: in the order in which they are applied.
        members: the attackers that it combines, if it is a fusion.
        knows: the fields of evaluation clips that it or its encoders declared, and were given.
        reads: the hidden fields that they read without declaring them.
        is_floor: whether it is shown beside the ranking, and is no part of it.
        train_systems: the systems that it was trained on, if not each one that it attacks.
    """

    plugin: PluginMetadata
    trained: bool = False
    encoders: list[str] = []
    purifiers: list[PluginMetadata] = []
    members: list[str] = []
    knows: list[str] = []
    reads: list[str] = []
    is_floor: bool = False
    train_systems: dict[str, PluginMetadata | None] = {}

    def is_trained_on(self, system: str) -> bool:
        """Whether it learned from that system's output."""
        return self.trained and (not self.train_systems or system in self.train_systems)


class SetMetadata(BaseModel):
    """The size of a set of utterances, and a hash of their labels and audio."""

    utterances: int
    speakers: int
    minutes: float
    hash: str


class EvalMetadata(BaseModel):
    """An evaluation set and its trials.

    Attributes:
        rule: how the trials were chosen; see `Trials`.
        on_both_sides: the number of recordings that are in both enrolment and trials.
        across_genders: the number of non-target trials whose speakers differ in gender, or may.
            Older runs lack it.
    """

    enrol: SetMetadata
    trial: SetMetadata
    rule: str
    target_trials: int
    nontarget_trials: int
    on_both_sides: int
    hash: str
    across_genders: int | None = None


class RunMetadata(BaseModel):
    """The content of run.json: how a run was set up, and what happened to each system.

    Attributes:
        complete: False while the run writes its folder.
        command: that repeats it, without the flags and folders that belong to one machine.
        date: on which its folder was written. Older runs lack this and the command.
        protocol: after `extends` and `--set`.
        suite: the suite of attackers, if the run had all of it unchanged.
        limit: that of --limit, which leaves the run without a verdict, or 0.
        labels: a hash of each label that the run used, by its name.
        overlaps: each sharing of speakers that `allow_overlap` let through, in words.
        outputs: how to show the utility metrics' values, where their plugins say so.
        flags: the reasons to doubt a verdict, by evaluation set and then system.
        figures: the number of rows in results.csv.
        files: what the run wrote, and so what the next run into that folder may remove.
    """

    format: int = FORMAT
    complete: bool = False
    name: str = ""
    note: str = ""
    command: str = ""
    date: str = ""
    display_names: dict[str, DisplayName] = {}
    protocol: dict[str, Any] = {}
    suite: str = ""
    limit: int = 0
    ranking: Ranking = Ranking()
    tables: dict[str, Layout] = {}
    device: str = "cpu"
    ranks: int = 1
    versions: dict[str, str] = {}
    data: dict[str, SetMetadata] = {}
    evals: dict[str, EvalMetadata] = {}
    labels: dict[str, str] = {}
    overlaps: list[str] = []
    encoders: dict[str, PluginMetadata] = {}
    attackers: dict[str, AttackerMetadata] = {}
    attributes: dict[str, PluginMetadata] = {}
    utility: dict[str, PluginMetadata] = {}
    outputs: dict[str, Metric] = {}
    systems: dict[str, SystemMetadata] = {}
    flags: dict[str, dict[str, list[str]]] = {}
    figures: int = 0
    files: list[str] = []
