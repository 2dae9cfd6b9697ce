"""The ranking of the systems on each evaluation set, as rows of data and as a table to read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.flags import dataset_flags, system_flags
from vpbench.ranking.verdict import Attack, DatasetResults
from vpbench.report.tables.columns import SIDES, WORST_CASE, columns, figure_of
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View

LEGEND = (
    "EER and WER in percent. A higher EER is more private, up to 50; above that it is ranked as "
    "100 minus itself. Brackets: 95% interval over speakers. Pairs: de-identification / "
    "unlinkability. Bold: the best of the ranked systems, whether or not it differs from the next."
)


@dataclass(frozen=True)
class Standing:
    """`rank` is None for the control, and where there are reasons in `unranked`."""

    system: str
    rank: int | None
    attack: Attack | None
    unranked: list[str]
    flags: list[str]


def standings(results: DatasetResults) -> list[Standing]:
    """The most private first, then the unranked, then the control."""
    systems = [name for name in results.metadata.systems if name != CONTROL]
    attacks = {name: results.strongest(name) for name in (*systems, CONTROL)}
    reasons = {name: results.reasons_not_to_rank(name) for name in systems}
    reasons[CONTROL] = [f"failed: {text}" for text in results.metadata.systems[CONTROL].failures]
    privacy = {n: a.ranking_eer for n in systems if (a := attacks[n]) and not reasons[n]}
    ranks = {n: 1 + sum(other > own for other in privacy.values()) for n, own in privacy.items()}
    order = [
        *sorted(ranks, key=ranks.__getitem__),
        *(n for n in systems if n not in ranks),
        CONTROL,
    ]
    return [
        Standing(n, ranks.get(n), attacks[n], reasons[n], list(system_flags(results, n)))
        for n in order
    ]


def leaderboard_rows(sets: Sequence[DatasetResults], view: View) -> list[dict[str, object]]:
    """leaderboard.csv. `privacy_eer` is as measured, and `ranked_as` is folded at 50."""
    metrics = dict.fromkeys(metric for results in sets for metric in results.metrics)
    keys = view.columns or ["privacy", "attacker", *SIDES, *metrics]
    rows = []
    for results in sets:
        for standing in (s for s in standings(results) if view.shows(s.system)):
            system = standing.system
            status = "control" if system == CONTROL else "ranked" if standing.rank else "unranked"
            row: dict[str, object] = {"dataset": results.dataset, "rank": standing.rank}
            row |= {"system": system, "status": status}
            for key in keys:
                for name, value in _fields(key, results, standing, view).items():
                    rounded = isinstance(value, float) and view.decimals is not None
                    row.setdefault(name, round(value, view.decimals) if rounded else value)
            notes = [*standing.unranked, *standing.flags, *dataset_flags(results)]
            row["flags"] = "; ".join([*filter(None, [results.metadata.note]), *notes])
            rows.append(row)
    return rows


def _fields(key: str, results: DatasetResults, standing: Standing, view: View) -> dict[str, Any]:
    system, attack = standing.system, standing.attack
    if key == "privacy":
        bounds = {"low": attack and attack.figure.low, "high": attack and attack.figure.high}
        return {
            "privacy_eer": attack and attack.figure.value,
            **({} if view.intervals is False else bounds),
            "seed_sd": attack and attack.sd,
            "ranked_as": round(attack.ranking_eer, 6) if attack and standing.rank else None,
        }
    if key == "attacker":
        return {"attacker": attack and attack.attacker, "condition": attack and attack.condition}
    if key in SIDES:
        best = {c: results.strongest(system, SIDES[key], [c]) for c in CONDITIONS}
        figures = {f"{key}_{c}_eer": found.figure if found else None for c, found in best.items()}
    else:
        figures = {key: figure_of(key, results, system)}
    parts = {"": "value"} | ({"_low": "low", "_high": "high"} if view.intervals else {})
    return {
        name + suffix: getattr(figure, part, None)
        for name, figure in figures.items()
        for suffix, part in parts.items()
    }


def leaderboard_table(results: DatasetResults, view: View) -> Table:
    metadata, chosen = results.metadata, columns(results, view)
    shown = [standing for standing in standings(results) if view.shows(standing.system)]
    align = "ll" + "".join("l" if column.key == "attacker" else "r" for column in chosen)
    table = Table(title(results), ["#", "System", *(column.header for column in chosen)], align)
    table.notes += filter(None, [metadata.note, LEGEND])
    if any(column.key in WORST_CASE for column in chosen):
        table.notes.append("Each measure of scores is its least private value over all attacks.")
    table.notes += [f"All systems: {flag}." for flag in dataset_flags(results)]
    for row, standing in enumerate(shown):
        cells = [column.cell(standing.system) for column in chosen]
        texts, values = [text for text, _ in cells], [standing.rank, None, *(v for _, v in cells)]
        table.rows.append([str(standing.rank or "-"), label(standing.system), *texts])
        table.values |= {(row, i): value for i, value in enumerate(values) if value is not None}
        table.notes += standing_notes(results, standing)
    for i, column in enumerate(chosen, 2):
        places = view.places("eer" if column.key in ("privacy", *SIDES) else column.key)
        ranked = (row for row, s in enumerate(shown) if s.rank and (row, i) in table.values)
        merit = {row: round(column.better * table.values[row, i], places) for row in ranked}
        if len(set(merit.values())) > 1:
            table.bold |= {(row, i) for row in merit if merit[row] == max(merit.values())}
    judges = {name: facts.plugin for name, facts in metadata.attackers.items()}
    for name, plugin in (*judges.items(), *metadata.encoders.items(), *metadata.utility.items()):
        if plugin.variant:
            table.notes.append(f"{name} is a variant: {plugin.variant}.")
    return table


def title(results: DatasetResults) -> str:
    facts = results.metadata.evals[results.dataset]
    kind = {"same-gender": "same-gender ", "list": "listed ", "pairs": "listed "}.get(
        facts.rule, ""
    )
    group = "pooled" if results.group == "all" else "mean of the genders"
    count = facts.target_trials + facts.nontarget_trials
    return f"{results.metadata.name}, {results.dataset}: {count:,} {kind}trials, {group}"


def label(system: str) -> str:
    return f"{CONTROL} (unprotected)" if system == CONTROL else system


def standing_notes(results: DatasetResults, standing: Standing) -> list[str]:
    facts = results.metadata.systems[standing.system]
    notes = list(standing.flags)
    if standing.attack and standing.attack.sd is not None:
        notes.append("± is the deviation over attacker seeds")
    if facts.plugin and facts.plugin.variant:
        notes.append(f"a variant: {facts.plugin.variant}")
    if facts.changes_voice and results.figure(standing.system, "pesq_wb"):
        notes.append("it changes the voice on purpose, which PESQ punishes")
    if facts.not_applicable and standing.system != CONTROL:
        notes.append(f"not applicable, as it draws no targets: {', '.join(facts.not_applicable)}")
    lines = [f"{standing.system} is unranked: {reason}." for reason in standing.unranked]
    return lines + [f"{standing.system}: {'; '.join(notes)}."] * bool(notes)
