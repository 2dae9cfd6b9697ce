"""The tables that only the page has. EER is the equal error rate."""

import base64
import json
from dataclasses import dataclass
from itertools import count

from vpbench.metrics.privacy.exposure import most_exposed
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.knowledge import knowledge_notes
from vpbench.ranking.threat_model import threat_model
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.details import Details
from vpbench.report.tables.declared import SYMBOL_NOTES, SYMBOLS
from vpbench.report.tables.leaderboard import shown_standings
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.run_folder.metadata import PluginMetadata, RunMetadata

#: In characters: a printed line, and the word beyond which a cell breaks it.
PAPER_WIDTH, WIDEST_PRINTED = 100, 18


@dataclass(frozen=True)
class ClipTable:
    """Audio players, with a column for each system and a row for each utterance.

    Attributes:
        systems: the names of the columns.
        rows: each clip as a data URI, or an empty string where a system has none.
    """

    systems: list[str]
    rows: list[list[str]]


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def printed_parts(table: Table) -> list[list[int]]:
    """Cuts a table's columns into runs that each fit on paper, where nothing scrolls."""
    widths = []
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        words = [word for text in (heading, *cells) for word in text.split()]
        widths.append(min(max(map(len, words), default=0), WIDEST_PRINTED) + 1)
    return table.parts(widths, PAPER_WIDTH)


def _systems(results: DatasetResults, view: View) -> list[str]:
    return [standing.system for standing in shown_standings(results, view)]


def _anonymizers(results: DatasetResults, view: View) -> list[str]:
    return [system for system in _systems(results, view) if system != CONTROL]


def attack_matrix(results: DatasetResults, view: View) -> Table:
    """Returns a table with a row for each system and a column for each attacker."""
    metadata = results.metadata
    header = ["System", *map(view.name, metadata.attackers)]
    table = Table(
        f"{results.dataset}: the EER of every attacker", header, "l" + "r" * len(metadata.attackers)
    )
    table.notes.append(
        "EER in percent, as de-identification / unlinkability. The darker, the more is leaked. "
        "Each system's strongest attacker is bold."
    )
    for row, system in enumerate(_systems(results, view)):
        cells = [view.label(system)]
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


def exposed_table(results: DatasetResults, details: Details, view: View) -> Table:
    header = ["System", "Speaker (hits in percent, of how many trials)"]
    table = Table(f"{results.dataset}: the most exposed speakers", header, "ll")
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
        table.rows.append([view.name(system), "; ".join(speakers) or "none"])
    return table


def clip_table(results: DatasetResults, details: Details, view: View) -> ClipTable:
    systems = [CONTROL, *_anonymizers(results, view)]
    rows = []
    for number in count(1):
        if not details.clip(CONTROL, results.dataset, number):
            break
        files = [details.clip(system, results.dataset, number) for system in systems]
        rows.append([data_uri("audio/flac", file.read_bytes()) if file else "" for file in files])
    return ClipTable([view.label(system) for system in systems], rows)


def data_table(metadata: RunMetadata) -> Table:
    datasets = dict(metadata.data)
    for name, evaluation in metadata.evals.items():
        datasets[f"{name}: enrolment"] = evaluation.enrol
        datasets[f"{name}: trials"] = evaluation.trial
    table = Table("Data", ["Set", "Speakers", "Utterances", "Minutes", "Hash"], "lrrrl")
    for name, dataset in datasets.items():
        sizes = [f"{dataset.speakers:,}", f"{dataset.utterances:,}", f"{dataset.minutes:,.1f}"]
        table.rows.append([name, *sizes, dataset.hash[:12]])
    return table


def plugin_table(metadata: RunMetadata) -> Table:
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


def speed_table(results: DatasetResults) -> Table:
    """Returns each system's real-time factor (RTF), where the run has its timings."""
    metadata = results.metadata
    table = Table("Speed", ["System", "RTF ↓"], "lr")
    table.notes.append(f"Seconds of one worker for each second of audio, on {metadata.device}.")
    for system in metadata.systems:
        if rtf := results.row(system, "rtf"):
            table.rows.append([system, View().value_text(rtf)])
    return table
