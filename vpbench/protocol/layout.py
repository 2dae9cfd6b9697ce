"""The `tables` of a protocol: which figure stands in which row and column."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Literal

from pydantic import Field

from vpbench.plugins.validation import Keys
from vpbench.problems import Problems, suggestion
from vpbench.protocol.document import Document
from vpbench.protocol.schema import CONTROL, SPLIT_SET, Strict, as_list, name_error, parse

BUILT_IN = ("leaderboard", "attacks")
EERS = ["deid_eer", "unlink_eer"]
#: What a fit logs under these names goes to results.csv, with its last value.
TRAINING_FIGURES = (
    "source_ver",
    "source_ver_chance",
    "target_ver",
    "target_probe_ver",
    "target_ver_chance",
)
#: 0 at chance and 100 with no errors, so that tasks with unlike class counts compare.
SKILLS = {
    "source_skill": ("source_ver", "source_ver_chance"),
    "target_skill": ("target_ver", "target_ver_chance"),
    "target_probe_skill": ("target_probe_ver", "target_ver_chance"),
}
OF_SCORES = (
    *("eer", "eer_sd", "rocch_eer", "cllr", "min_cllr", "zebra_dece", "zebra_worst_log10"),
    *("d_sys", "d_sys_vpc", "tpr_at_fpr1", "rank1", "rank_disclosure"),
)
SCORE_METRICS = tuple(f"{side}_{name}" for name in OF_SCORES for side in ("deid", "unlink"))
ATTACK_METRICS = (*SCORE_METRICS, *TRAINING_FIGURES, *SKILLS)

#: The EER of a system's strongest attacker, as the leaderboard shows it.
PRIVACY = "privacy_eer"
LEADERBOARD_ONLY = ("ranked_as", *(f"{kind}_{eer}" for kind in ("lazy", "trained") for eer in EERS))

OtherGroup = Annotated[str, Field(pattern=r"^(pool-[0-9]+|.+=.+)$")]
Names = Annotated[list[str], Field(min_length=1)]


class Minus(Strict):
    """The figure to subtract, by the keys in which it differs."""

    system: str | None = None
    attacker: str | None = None
    metric: str | None = None


class Selector(Strict):
    """The keys that choose a cell's values. It takes each from its column, row, or else table.

    Several attackers give their mean. Several metrics stand side by side.
    """

    system: str | None = None
    dataset: str | None = None
    attacker: str | Names | None = None
    metric: str | Names | None = None
    group: Literal["all", "f", "m", "mean"] | OtherGroup | None = None
    minus: Minus | None = None

    def over(self, other: "Selector") -> "Selector":
        """With the keys that it lacks taken from `other`."""
        values = {name: getattr(self, name) or getattr(other, name) for name in SELECTING}
        return Selector(**values)

    @property
    def subtracted(self) -> "Selector | None":
        """What `minus` selects."""
        return Selector(**self.minus.model_dump()).over(self) if self.minus else None

    @property
    def attackers(self) -> list[str]:
        return as_list(self.attacker)

    @property
    def metrics(self) -> list[str]:
        return as_list(self.metric) or EERS


SELECTING = tuple(Selector.model_fields)


class Line(Selector):
    """A row or a column."""

    label: str | None = None


Lines = Annotated[list[Line], Field(min_length=1, max_length=200)] | Literal["systems", "attackers"]


class Layout(Selector):
    """An entry of `tables`."""

    title: str = ""
    note: str = ""
    rows: Lines = "attackers"
    columns: Lines = "systems"
    intervals: bool = False
    decimals: Annotated[int, Field(ge=0, le=6)] | None = None


def parse_layouts(document: Document, problems: Problems) -> dict[str, Layout]:
    """The protocol's `tables`, by name. What is wrong with them goes to `problems`."""
    tables, layouts = document.values.get("tables"), {}
    if not isinstance(tables, dict):
        return {}
    for name in tables:
        keys = ("tables", name)
        if error := name_error(name):
            problems.add(error, document.location(*keys))
        elif name in BUILT_IN:
            problems.add(f"{name!r} is always written", document.location(*keys))
        problems_before = len(problems)
        layouts[name] = parse(Layout, document, keys, problems)
        if len(problems) == problems_before:
            for below, message in dict.fromkeys(_errors(layouts[name], document)):
                problems.add(f"table {name!r}: {message}", document.location(*keys, *below))
    return layouts


def _errors(layout: Layout, document: Document) -> Iterator[tuple[Keys, str]]:
    """Each with its keys below the table's."""
    yield from _unknown_names(layout, (), document)
    sides = []
    for side in ("rows", "columns"):
        lines = getattr(layout, side)
        if isinstance(lines, str):  # "systems" or "attackers"
            sides.append([Selector.model_validate({lines.removesuffix("s"): "any"})])
            continue
        sides.append(lines)
        for i, line in enumerate(lines):
            yield from _unknown_names(line, (side, i), document)
    for row, column in product(*sides):
        if both := [key for key in SELECTING if getattr(row, key) and getattr(column, key)]:
            yield (), f"both a row and a column choose the {both[0]}"
        for message in _cell_errors(column.over(row).over(layout)):
            yield (), message


def _cell_errors(cell: Selector) -> Iterator[str]:
    if not cell.system:
        yield "a cell has no `system`; write `columns: systems` for one column each"
    other = cell.subtracted
    if other:
        if other == cell:
            yield "`minus` names the cell's own figure"
        if set(map(_resampled, cell.metrics)) != set(map(_resampled, other.metrics)):
            yield "`minus` needs a figure of the same kind: an EER, a VER or the same metric"
        if len(other.metrics) != len(cell.metrics) or len(cell.attackers) > 1:
            yield "with `minus`, name one attacker, and as many metrics on either side"
        if other.attacker and not cell.attacker:
            yield "`minus` names an attacker, and the cell has none"
    for metric in dict.fromkeys([*cell.metrics, *(other or cell).metrics]):
        if cell.attacker and metric not in ATTACK_METRICS:
            yield f"an attacker has no {metric!r}.{suggestion(metric, ATTACK_METRICS)}"
        elif not cell.attacker and metric in ATTACK_METRICS:
            yield f"a cell needs an `attacker`, or the `metric` {PRIVACY} or of a utility entry"
        elif metric in LEADERBOARD_ONLY:
            yield f"{metric!r} is a column of the leaderboard alone; write {PRIVACY}"


def _resampled(metric: str) -> str:
    """Figures can be paired if their intervals draw the same speakers."""
    if metric in (*SCORE_METRICS, PRIVACY):
        return "evaluation speakers"
    return "training speakers" if metric in (*TRAINING_FIGURES, *SKILLS) else metric


def _unknown_names(selector: Selector, at: Keys, document: Document) -> Iterator[tuple[Keys, str]]:
    """One that the protocol has removed is no error: its row or column goes with it."""
    if selector.minus:
        yield from _unknown_names(Selector(**selector.minus.model_dump()), (*at, "minus"), document)
    sections = {"system": ["anonymizers"], "attacker": ["attackers"], "dataset": ["data", "eval"]}
    for key, section in sections.items():
        entries = document.values
        for part in section:
            found = entries.get(part)
            entries = found if isinstance(found, dict) else {}
        known = [CONTROL, *entries] if key == "system" else list(entries)
        if key == "dataset" and ("data", "corpus") in document.locations:
            known.append(SPLIT_SET)
        for name in as_list(getattr(selector, key)):
            if name not in known and not document.removed(*section, name):
                yield (*at, key), f"there is no {key} {name!r}.{suggestion(name, known)}"
