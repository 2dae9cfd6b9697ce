"""The ranking of the systems on each evaluation set, as rows of data and as a table to read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vpbench.pipeline.plan import CONDITIONS
from vpbench.protocol.schema import CONTROL
from vpbench.report.flags import dataset_flags, system_flags
from vpbench.report.record import Figure
from vpbench.report.table import Table
from vpbench.report.verdict import Attack, Evidence

CONDITION_NAMES = {"deid": "de-id", "unlink": "unlink"}
METRIC_NAMES = {
    "wer": "WER",
    "wer_vs_original": "WER vs original",
    "cer": "CER",
    "cer_vs_original": "CER vs original",
    "snr": "SNR (dB)",
    "pesq_wb": "PESQ wb",
    "pesq_nb": "PESQ nb",
    "pesq_raw": "PESQ raw",
}
CSV_ONLY = ("pesq_nb",)  # pesq_raw is the same judgement on another scale
SIDES = {"lazy": False, "trained": True}
LEGEND = (
    "EER and WER in percent. A higher EER is more private, up to 50; above that it is ranked as "
    "100 minus itself. Brackets: 95% interval over speakers. Pairs: de-identification / "
    "unlinkability."
)


@dataclass(frozen=True)
class Standing:
    """`rank` is None for the control, and where there are reasons in `unranked`."""

    system: str
    rank: int | None
    attack: Attack | None
    unranked: list[str]
    flags: list[str]


def standings(evidence: Evidence) -> list[Standing]:
    """The most private first, then the unranked, then the control."""
    systems = [name for name in evidence.record.systems if name != CONTROL]
    attacks = {name: evidence.strongest(name) for name in (*systems, CONTROL)}
    reasons = {name: evidence.reasons_not_to_rank(name) for name in systems}
    reasons[CONTROL] = [f"failed: {text}" for text in evidence.record.systems[CONTROL].failures]
    privacy = {n: a.strength for n in systems if (a := attacks[n]) and not reasons[n]}
    ranks = {n: 1 + sum(other > own for other in privacy.values()) for n, own in privacy.items()}
    order = [
        *sorted(ranks, key=ranks.__getitem__),
        *(n for n in systems if n not in ranks),
        CONTROL,
    ]
    return [
        Standing(n, ranks.get(n), attacks[n], reasons[n], list(system_flags(evidence, n)))
        for n in order
    ]


def leaderboard_rows(sets: Sequence[Evidence]) -> list[dict[str, object]]:
    """leaderboard.csv. `privacy_eer` is as measured, and `ranked_as` is folded at 50."""
    metrics = list(dict.fromkeys(metric for evidence in sets for metric in evidence.metrics))
    rows = []
    for evidence in sets:
        for standing in standings(evidence):
            system, attack = standing.system, standing.attack
            row: dict[str, object] = {
                "dataset": evidence.dataset,
                "rank": standing.rank,
                "system": system,
                "status": "control"
                if system == CONTROL
                else "ranked"
                if standing.rank
                else "unranked",
                "privacy_eer": attack and attack.figure.value,
                "low": attack and attack.figure.low,
                "high": attack and attack.figure.high,
                "seed_sd": attack and attack.sd,
                "ranked_as": round(attack.strength, 6) if attack and standing.rank else None,
                "attacker": attack and attack.attacker,
                "condition": attack and attack.condition,
            }
            for side, trained in SIDES.items():
                for condition in CONDITIONS:
                    best = evidence.strongest(system, trained, [condition])
                    row[f"{side}_{condition}_eer"] = best and best.figure.value
            for metric in metrics:
                figure = evidence.figure(system, metric)
                row.setdefault(metric, figure and figure.value)
            notes = [*standing.unranked, *standing.flags, *dataset_flags(evidence)]
            row["flags"] = "; ".join([*filter(None, [evidence.record.note]), *notes])
            rows.append(row)
    return rows


def leaderboard_table(evidence: Evidence) -> Table:
    record = evidence.record
    kinds = {facts.trained for facts in record.attackers.values()}
    sides = {side: trained for side, trained in SIDES.items() if trained in kinds}
    metrics = [metric for metric in evidence.metrics if metric not in CSV_ONLY]
    header = ["#", "System", "Privacy EER", "Strongest attacker"]
    header += [side.capitalize() for side in sides] + [METRIC_NAMES.get(m, m) for m in metrics]
    table = Table(title(evidence), header, "llrl".ljust(len(header), "r"))
    table.notes += filter(None, [record.note, LEGEND])
    table.notes += [f"All systems: {flag}." for flag in dataset_flags(evidence)]
    for standing in standings(evidence):
        system, attack = standing.system, standing.attack
        by = attack.attacker if attack else ""
        if attack and system != CONTROL:
            by += f" ({CONDITION_NAMES[attack.condition]})"
        row = [str(standing.rank or "-"), label(system), with_interval(attack), by]
        for trained in sides.values():
            pair = (evidence.strongest(system, trained, [condition]) for condition in CONDITIONS)
            row.append(" / ".join(_number(best.figure if best else None) for best in pair))
        table.rows.append(row + [_number(evidence.figure(system, metric)) for metric in metrics])
        table.notes += _notes(evidence, standing)
    judges = {name: facts.plugin for name, facts in record.attackers.items()}
    for name, plugin in (*judges.items(), *record.encoders.items(), *record.utility.items()):
        if plugin.variant:
            table.notes.append(f"{name} is a variant: {plugin.variant}.")
    return table


def title(evidence: Evidence) -> str:
    facts = evidence.record.evals[evidence.dataset]
    kind = {"same-gender": "same-gender ", "list": "listed ", "pairs": "listed "}.get(
        facts.rule, ""
    )
    group = "pooled" if evidence.group == "all" else "mean of the genders"
    count = facts.target_trials + facts.nontarget_trials
    return f"{evidence.record.name}, {evidence.dataset}: {count:,} {kind}trials, {group}"


def label(system: str) -> str:
    return f"{CONTROL} (unprotected)" if system == CONTROL else system


def with_interval(attack: Attack | None) -> str:
    if attack is None:
        return "-"
    figure = attack.figure
    spread = "" if attack.sd is None else f" ±{attack.sd:.1f}"
    interval = "" if figure.low is None else f" [{figure.low:.1f}, {figure.high:.1f}]"
    return f"{figure.value:.1f}{spread}{interval}"


def _number(figure: Figure | None) -> str:
    if figure is None:
        return "-"
    return f"{figure.value:.{decimals(figure.metric)}f}"


def decimals(metric: str) -> int:
    return 1 if re.search(r"(^|_)(wer|cer|eer|ver|skill|snr)($|[_:])", metric) else 2


def _notes(evidence: Evidence, standing: Standing) -> list[str]:
    facts = evidence.record.systems[standing.system]
    notes = list(standing.flags)
    if standing.attack and standing.attack.sd is not None:
        notes.append("± is the deviation over attacker seeds")
    if facts.plugin and facts.plugin.variant:
        notes.append(f"a variant: {facts.plugin.variant}")
    if facts.changes_voice and evidence.figure(standing.system, "pesq_wb"):
        notes.append("it changes the voice on purpose, which PESQ punishes")
    if facts.not_applicable and standing.system != CONTROL:
        notes.append(f"not applicable, as it draws no targets: {', '.join(facts.not_applicable)}")
    lines = [f"{standing.system} is unranked: {reason}." for reason in standing.unranked]
    return lines + [f"{standing.system}: {'; '.join(notes)}."] * bool(notes)
