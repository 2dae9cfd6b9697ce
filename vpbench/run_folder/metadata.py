"""The two files that every table is derived from: results.csv and run.json."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from vpbench.protocol.layout import Layout
from vpbench.protocol.schema import Ranking

FORMAT = 1


@dataclass(frozen=True)
class ResultRow:
    """A row of results.csv."""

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
    """`source` hashes its code, and `files` has a hash for each model or file that it reads.

    `marks` are an encoder's own, or those of the encoders that a system was optimised against.
    """

    use: str
    options: dict[str, Any] = {}
    source: str = ""
    libraries: dict[str, str] = {}
    files: dict[str, str] = {}
    encoders: list[str] = []
    variant: str = ""
    marks: list[str] = []


class AudioMetadata(BaseModel):
    utterances: int
    silent: int
    clipped: int


class SystemMetadata(BaseModel):
    """`audio` is by evaluation set, and `missing` by that, then metric, then reason.

    `known_speakers` counts those of each set whose ids it was trained with in another protocol.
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


class AttackerMetadata(BaseModel):
    """`encoders` includes those of a fusion's `members`."""

    plugin: PluginMetadata
    trained: bool = False
    encoders: list[str] = []
    purifiers: list[PluginMetadata] = []
    members: list[str] = []


class SetMetadata(BaseModel):
    utterances: int
    speakers: int
    minutes: float
    hash: str


class EvalMetadata(BaseModel):
    """`on_both_sides` counts recordings that are in both enrolment and trials."""

    enrol: SetMetadata
    trial: SetMetadata
    rule: str
    target_trials: int
    nontarget_trials: int
    on_both_sides: int
    hash: str


class RunMetadata(BaseModel):
    """run.json. `figures` counts the rows of results.csv, and `files` lists what the run wrote.

    `complete` is false while it writes.
    """

    format: int = FORMAT
    complete: bool = False
    name: str = ""
    note: str = ""
    protocol: dict[str, Any] = {}
    ranking: Ranking = Ranking()
    tables: dict[str, Layout] = {}
    device: str = "cpu"
    ranks: int = 1
    versions: dict[str, str] = {}
    data: dict[str, SetMetadata] = {}
    evals: dict[str, EvalMetadata] = {}
    overlaps: list[str] = []
    encoders: dict[str, PluginMetadata] = {}
    attackers: dict[str, AttackerMetadata] = {}
    utility: dict[str, PluginMetadata] = {}
    systems: dict[str, SystemMetadata] = {}
    flags: dict[str, dict[str, list[str]]] = {}
    figures: int = 0
    files: list[str] = []
