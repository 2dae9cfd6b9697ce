"""report.html: one page that needs nothing else, and asks the network for nothing."""

import base64
import json
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path

import jinja2

from vpbench.metrics.privacy.exposure import most_exposed
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.flags import Flag, dataset_flags, system_flags
from vpbench.ranking.threat_model import threat_model
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.html.charts import charts
from vpbench.report.html.details import Details
from vpbench.report.tables.declared import MARK_NOTES, MARKS
from vpbench.report.tables.leaderboard import label, leaderboard_table, standings
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.run_folder.metadata import RunMetadata


def page(
    sets: Sequence[DatasetResults],
    others: Sequence[Table],
    details: Details,
    view: View,
    clips: bool,
) -> str:
    """`others` are the protocol's own tables."""
    metadata = sets[0].metadata
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        metadata=metadata,
        leaderboards=[leaderboard_table(results, view) for results in sets],
        flags=_flags(sets, view),
        charts=[
            (c.caption, _uri("image/svg+xml", c.saved("svg"))) for c in charts(sets, details, view)
        ],
        matrices=[_matrix(results, view) for results in sets if metadata.attackers],
        exposed=[table for e in sets if (table := _exposed(e, details, view)).rows],
        others=others,
        clips=[found for e in sets if clips and (found := _clips(e, details, view))[1]],
        making=list(_making(sets[0])),
        protocol=json.dumps(metadata.protocol, indent=1, ensure_ascii=False),
    )


def _uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _systems(results: DatasetResults, view: View) -> list[str]:
    return [standing.system for standing in standings(results) if view.shows(standing.system)]


def _flags(sets: Sequence[DatasetResults], view: View) -> dict[str, list[str]]:
    """By what they mean: where each was raised."""
    raised: list[tuple[str, Flag]] = []
    for results in sets:
        where = f" on {results.dataset}" * (len(sets) > 1)
        raised += [(f"All systems{where}", flag) for flag in dataset_flags(results)]
        for system in _systems(results, view):
            raised += [(system + where, flag) for flag in system_flags(results, system)]
    found: dict[str, list[str]] = {}
    for who, flag in raised:
        found.setdefault(flag.meaning, []).append(f"{who}: {flag}.")
    return found


def _matrix(results: DatasetResults, view: View) -> Table:
    metadata = results.metadata
    header = ["System", *metadata.attackers]
    table = Table(results.dataset, header, "l".ljust(len(header), "r"))
    table.notes.append(
        "EER in percent, as de-identification / unlinkability. The darker, the more is leaked. "
        "Each system's strongest attacker is bold."
    )
    for row, system in enumerate(_systems(results, view)):
        cells, strongest = [label(system)], results.strongest(system)
        for column, name in enumerate(metadata.attackers, 1):
            pair = [results.attack(system, name, condition) for condition in CONDITIONS]
            text = " / ".join(view.figure(attack.figure if attack else None) for attack in pair)
            if shared := threat_model(metadata, system, name):
                table.notes += [MARK_NOTES[shared]] * (MARK_NOTES[shared] not in table.notes)
            applies = name not in metadata.systems[system].not_applicable
            cells.append(text + MARKS.get(shared, "") if applies else "not applicable")
            if any(pair):
                table.values[row, column] = min(attack.ranking_eer for attack in pair if attack)
            if strongest and strongest.attacker == name:
                table.bold.add((row, column))
        table.rows.append(cells)
    return table


def _exposed(results: DatasetResults, details: Details, view: View) -> Table:
    table = Table(
        results.dataset, ["System", "Speaker (hits in percent, of how many trials)"], "ll"
    )
    table.notes.append(
        "The speakers whom each system's strongest attacker finds most often, while it accepts at "
        "most 1% of the impostors."
    )
    for system in (system for system in _systems(results, view) if system != CONTROL):
        if scores := details.strongest_scores(results, system):
            found = (
                f"{e.speaker.removeprefix(chr(39))} ({e.tpr_at_fpr1:.0f}, of {e.trials})"
                for e in most_exposed(scores)
            )
            table.rows.append([system, "; ".join(found) or "none"])
    return table


def _clips(
    results: DatasetResults, details: Details, view: View
) -> tuple[list[str], list[list[str]]]:
    systems = [CONTROL, *(system for system in _systems(results, view) if system != CONTROL)]
    rows = []
    for number in takewhile(lambda n: details.clip(CONTROL, results.dataset, n), count(1)):
        files = (details.clip(system, results.dataset, number) for system in systems)
        rows.append([_uri("audio/flac", file.read_bytes()) if file else "" for file in files])
    return list(map(label, systems)), rows


def _making(results: DatasetResults) -> Iterator[Table]:
    metadata = results.metadata
    sets = dict(metadata.data)
    for name, facts in metadata.evals.items():
        sets |= {f"{name}: enrolment": facts.enrol, f"{name}: trials": facts.trial}
    yield Table(
        "Data",
        ["Set", "Speakers", "Utterances", "Minutes", "Hash"],
        "lrrrl",
        [
            [n, f"{s.speakers:,}", f"{s.utterances:,}", f"{s.minutes:,.1f}", s.hash[:12]]
            for n, s in sets.items()
        ],
    )
    yield Table(
        "Plugins", ["Kind", "Name", "Plugin", "Options", "Code"], "lllll", [*_plugins(metadata)]
    )
    speeds = {system: results.figure(system, "rtf") for system in metadata.systems}
    if rows := [[system, View().figure(rtf)] for system, rtf in speeds.items() if rtf]:
        note = f"Seconds of one worker for each second of audio, on {metadata.device}."
        yield Table("Speed", ["System", "RTF ↓"], "lr", rows, [note])


def _plugins(metadata: RunMetadata) -> Iterator[list[str]]:
    kinds = {
        "Anonymizer": {name: system.plugin for name, system in metadata.systems.items()},
        "Attacker": {name: attacker.plugin for name, attacker in metadata.attackers.items()},
        "Encoder": metadata.encoders,
        "Utility": metadata.utility,
    }
    for kind, plugins in kinds.items():
        for name, facts in plugins.items():  # type: ignore[attr-defined]
            if facts:
                given = {k: v for k, v in facts.options.items() if v not in (None, [], {})}
                options = ", ".join(
                    f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in given.items()
                )
                yield [kind, name, facts.use, options, facts.source[:12]]
