"""report.html: one page that needs nothing else, and asks the network for nothing.

This gathers what the template page.html shows. EER is the equal error rate.
"""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import jinja2

from vpbench.metrics.privacy.exposure import most_exposed
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.flags import dataset_flags, system_flags
from vpbench.ranking.knowledge import knowledge_notes
from vpbench.ranking.threat_model import threat_model
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.html.charts import charts
from vpbench.report.html.details import Details
from vpbench.report.tables.declared import SYMBOL_NOTES, SYMBOLS
from vpbench.report.tables.leaderboard import label, leaderboard_table, shown_standings
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.run_folder.metadata import PluginMetadata, RunMetadata


@dataclass(frozen=True)
class ClipTable:
    """Audio players, with a column for each system and a row for each utterance.

    Attributes:
        systems: the names of the columns.
        rows: each clip as a data URI, or an empty string where a system has none.
    """

    systems: list[str]
    rows: list[list[str]]


def page(
    datasets: Sequence[DatasetResults],
    declared: Sequence[Table],
    details: Details,
    view: View,
    clips: bool,
) -> str:
    """Returns the page.

    Args:
        datasets: the results on each evaluation set.
        declared: the protocol's own tables.
        details: the run's score files, training logs and clips.
        view: what the reader chose to see.
        clips: whether the page holds audio.
    """
    metadata = datasets[0].metadata
    images = []
    for chart in charts(datasets, details, view):
        images.append((chart.caption, _data_uri("image/svg+xml", chart.saved("svg"))))
    matrices, exposed, clip_tables = [], [], []
    for results in datasets:
        if results.has_attacks:
            matrices.append(_attack_matrix(results, view))
        exposed.append(_exposed_table(results, details, view))
        if clips:
            clip_tables.append(_clip_table(results, details, view))
    provenance = [_data_table(metadata), _plugin_table(metadata)]
    speeds = _speed_table(datasets[0])
    if speeds.rows:
        provenance.append(speeds)

    return _template("page.html").render(
        metadata=metadata,
        leaderboards=[leaderboard_table(results, view) for results in datasets],
        flags=_flags_by_meaning(datasets, view),
        charts=images,
        matrices=matrices,
        exposed=[table for table in exposed if table.rows],
        declared=declared,
        clips=[table for table in clip_tables if table.rows],
        provenance=provenance,
        protocol=json.dumps(metadata.protocol, indent=1, ensure_ascii=False),
    )


def notebook_view(datasets: Sequence[DatasetResults], details: Details, view: View) -> str:
    """Returns the leaderboards and the charts of privacy against utility, as a piece of HTML."""
    images = []
    for chart in charts(datasets, details, view):
        if chart.name.partition(".")[2].startswith(("privacy-utility", "sweep-")):
            images.append((chart.caption, _data_uri("image/svg+xml", chart.saved("svg"))))
    leaderboards = [leaderboard_table(results, view) for results in datasets]
    return _template("notebook.html").render(leaderboards=leaderboards, charts=images)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _systems(results: DatasetResults, view: View) -> list[str]:
    return [standing.system for standing in shown_standings(results, view)]


def _anonymizers(results: DatasetResults, view: View) -> list[str]:
    return [system for system in _systems(results, view) if system != CONTROL]


def _flags_by_meaning(datasets: Sequence[DatasetResults], view: View) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for results in datasets:
        where = f" on {results.dataset}" if len(datasets) > 1 else ""
        for flag in dataset_flags(results):
            found.setdefault(flag.meaning, []).append(f"All systems{where}: {flag}.")
        for system in _systems(results, view):
            for flag in system_flags(results, system):
                found.setdefault(flag.meaning, []).append(f"{system}{where}: {flag}.")
    return found


def _attack_matrix(results: DatasetResults, view: View) -> Table:
    """Returns a table with a row for each system and a column for each attacker."""
    metadata = results.metadata
    header = ["System", *metadata.attackers]
    table = Table(results.dataset, header, "l" + "r" * len(metadata.attackers))
    table.notes.append(
        "EER in percent, as de-identification / unlinkability. The darker, the more is leaked. "
        "Each system's strongest attacker is bold."
    )
    for row, system in enumerate(_systems(results, view)):
        cells = [label(system)]
        strongest = results.strongest(system)
        for column, attacker in enumerate(metadata.attackers, 1):
            pair = [results.attack(system, attacker, condition) for condition in CONDITIONS]
            model = threat_model(metadata, system, attacker)
            if model and SYMBOL_NOTES[model] not in table.notes:
                table.notes.append(SYMBOL_NOTES[model])
            if attacker in metadata.systems[system].not_applicable:
                cells.append("not applicable")
            else:
                cells.append(view.pair_text(pair) + SYMBOLS.get(model, ""))
            if any(pair):
                table.values[row, column] = min(attack.ranking_eer for attack in pair if attack)
            if strongest and strongest.attacker == attacker:
                table.bold.add((row, column))
        table.rows.append(cells)
    table.notes += knowledge_notes(metadata, metadata.attackers)
    return table


def _exposed_table(results: DatasetResults, details: Details, view: View) -> Table:
    header = ["System", "Speaker (hits in percent, of how many trials)"]
    table = Table(results.dataset, header, "ll")
    table.notes.append(
        "The speakers whom each system's strongest attacker finds most often, while it accepts at "
        "most 1% of the impostors."
    )
    for system in _anonymizers(results, view):
        scores = details.strongest_scores(results, system)
        if scores is None:
            continue
        speakers = []
        for exposed in most_exposed(scores):
            name = exposed.speaker.removeprefix("'")  # our CSV files put it before a formula
            speakers.append(f"{name} ({exposed.tpr_at_fpr1:.0f}, of {exposed.trials})")
        table.rows.append([system, "; ".join(speakers) or "none"])
    return table


def _clip_table(results: DatasetResults, details: Details, view: View) -> ClipTable:
    systems = [CONTROL, *_anonymizers(results, view)]
    rows = []
    for number in count(1):
        if not details.clip(CONTROL, results.dataset, number):
            break
        files = [details.clip(system, results.dataset, number) for system in systems]
        rows.append([_data_uri("audio/flac", file.read_bytes()) if file else "" for file in files])
    return ClipTable([label(system) for system in systems], rows)


def _data_table(metadata: RunMetadata) -> Table:
    datasets = dict(metadata.data)
    for name, evaluation in metadata.evals.items():
        datasets[f"{name}: enrolment"] = evaluation.enrol
        datasets[f"{name}: trials"] = evaluation.trial
    table = Table("Data", ["Set", "Speakers", "Utterances", "Minutes", "Hash"], "lrrrl")
    for name, dataset in datasets.items():
        sizes = [f"{dataset.speakers:,}", f"{dataset.utterances:,}", f"{dataset.minutes:,.1f}"]
        table.rows.append([name, *sizes, dataset.hash[:12]])
    return table


def _plugin_table(metadata: RunMetadata) -> Table:
    systems = metadata.systems
    kinds = {
        "Anonymizer": {name: system.plugin for name, system in systems.items() if system.plugin},
        "Attacker": {name: attacker.plugin for name, attacker in metadata.attackers.items()},
        "Attribute attacker": metadata.attributes,
        "Encoder": metadata.encoders,
        "Utility": metadata.utility,
    }
    table = Table("Plugins", ["Kind", "Name", "Plugin", "Options", "Code"], "lllll")
    for kind, plugins in kinds.items():
        for name, plugin in plugins.items():
            table.rows.append([kind, name, plugin.use, _options_text(plugin), plugin.source[:12]])
    return table


def _options_text(plugin: PluginMetadata) -> str:
    texts = []
    for name, value in plugin.options.items():
        if value not in (None, [], {}):
            texts.append(f"{name}: {json.dumps(value, ensure_ascii=False)}")
    return ", ".join(texts)


def _speed_table(results: DatasetResults) -> Table:
    """Returns each system's real-time factor (RTF), where the run has its timings."""
    metadata = results.metadata
    table = Table("Speed", ["System", "RTF ↓"], "lr")
    table.notes.append(f"Seconds of one worker for each second of audio, on {metadata.device}.")
    for system in metadata.systems:
        if rtf := results.row(system, "rtf"):
            table.rows.append([system, View().value_text(rtf)])
    return table
