"""The keys of a protocol, one model for each level, so that one error hides no other."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from vpbench.plugins.options import STRICT
from vpbench.plugins.validation import Keys, findings
from vpbench.problems import Problems
from vpbench.protocol.document import Document

#: The name of the unprotected speech, which every run scores beside the systems.
CONTROL = "original"
#: The enrolment speech is original for de-identification, and anonymized for unlinkability.
CONDITIONS = ("deid", "unlink")
#: The name of the evaluation set that comes from `data.corpus`.
SPLIT_SET = "test"
Section = dict[str, Any]
Paths = Annotated[list[str], Field(min_length=1)]


def as_list(value: str | Sequence[str] | None) -> list[str]:
    """For a key or an argument that takes one text or several."""
    return [value] if isinstance(value, str) else list(value or ())


def name_error(name: str) -> str | None:
    """Why that cannot be the name of a protocol or of one of its entries, if it cannot."""
    if 0 < len(name.strip()) <= 100 and name.isprintable():
        return None
    return "a name must have 1 to 100 printable characters"


def _name(name: str) -> str:
    if fault := name_error(name):
        raise ValueError(fault)
    return name


class Strict(BaseModel):
    """A level of the protocol. It refuses unknown keys, and converts no value to another type."""

    model_config = STRICT


class Ranking(Strict):
    """The `ranking` section: the trials to rank by, the highest word error rate, the bands."""

    group: Literal["all", "mean"] = "all"
    max_wer: Annotated[float, Field(gt=0)] = 75.0
    bands: Annotated[list[Annotated[float, Field(gt=0, le=50)]], Field(min_length=1)] = [
        10,
        20,
        30,
        40,
    ]


class ChallengeSummary(Strict):
    """The attackers that stand for the challenge's ASV_eval and ASV_eval^anon."""

    original: str
    anonymized: str
    year: Literal[2024, 2026] = 2024


class LatexName(Strict):
    """A display name that is LaTeX. `text` stands for it in all other formats."""

    latex: str
    text: str | None = None


DisplayName = str | LatexName


class Protocol(Strict):
    """The top-level keys. A `Section` is validated apart, by a model of its own or by a plugin."""

    version: Literal[1] = 1
    name: Annotated[str, AfterValidator(_name)] = "protocol"
    extends: None = None  # resolved on reading; listed so that a misspelling gets a suggestion
    note: str = ""
    seed: Annotated[int, Field(ge=0)] = 0
    suite: str | None = None
    data: Section = {}
    encoders: Section = {}
    anonymizers: Section = {}
    attackers: Section = {}
    attributes: Section = {}
    utility: Section = {}
    group_by: Annotated[list[str], Field(max_length=20)] = []
    ranking: Ranking = Ranking()
    tables: Section = {}
    display_names: dict[str, DisplayName] = {}
    challenge_summary: ChallengeSummary | None = None


class SplitSection(Strict):
    """`data.split`: how `data.corpus` is divided. `SplitSizes` explains the keys."""

    seed: Annotated[int, Field(ge=0)] | None = None
    train_speakers: Annotated[int, Field(ge=0)] | None = None
    target_speakers: Annotated[int, Field(ge=0)] | None = None
    eval_speakers: Annotated[int, Field(ge=2)] | None = None
    enrol_utterances: Annotated[int, Field(ge=1)] = 4
    trial_utterances: Annotated[int, Field(ge=1)] | None = None
    train_utterances: Annotated[int, Field(ge=2)] | None = None


class DataSection(Strict):
    """The `data` section. `corpus`, `train`, `fit` and `targets` are each a Source."""

    corpus: Section | None = None
    split: SplitSection = SplitSection()
    train: Section | None = None
    fit: Section | None = None
    targets: Section | None = None
    eval: Section = {}
    allow_overlap: bool = False


class EvalSection(Strict):
    """An entry of `data.eval`. `enrol` and `trial` are each a Source."""

    enrol: Section | None = None
    trial: Section | None = None
    trials: str | Paths | None = None
    pool: Annotated[list[Annotated[int, Field(ge=2)]], Field(max_length=20)] = []
    gallery: Annotated[list[Annotated[int, Field(ge=2)]], Field(max_length=20)] = []
    optional: bool = False
    trial_seconds: Annotated[float, Field(ge=0.5, le=3600)] | None = None


class Source(Strict):
    """Where some utterances are listed (one of the first six keys), and which to keep."""

    librispeech: str | None = None
    manifest: str | None = None
    folder: str | None = None
    kaldi: str | Paths | None = None
    lhotse: str | Paths | None = None
    ravdess: str | None = None
    audio: str | None = None
    only: str | None = None
    split: str | None = None
    where: dict[str, Annotated[list[str | int], Field(min_length=1)]] = {}
    transcripts: str | None = None
    skip: Annotated[int, Field(ge=0)] = 0
    first: Annotated[int, Field(ge=1)] | None = None


Model = TypeVar("Model", bound=Strict)


def parse(model: type[Model], document: Document, keys: Keys, problems: Problems) -> Model:
    """The value at `keys`. Bad keys are reported and left out, so that the rest can be checked."""
    values: Any = document.values
    for key in keys:
        values = values.get(key, {})
    if not isinstance(values, dict):
        problems.add(f"{keys[-1]!r} should be a mapping", document.location(*keys))
        return model()
    try:
        return model.model_validate_json(json.dumps(values))
    except ValidationError as error:
        good = dict(values)
        for below, message in findings(error, model, values):
            problems.add(message, document.location(*keys, *below))
            good.pop(below[0], None)
        return model.model_validate_json(json.dumps(good))
