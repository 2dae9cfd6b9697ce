"""report.html: one page that needs nothing else, and asks the network for nothing.

This gathers what the template page.html shows, section by section.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from vpbench.problems import join_names
from vpbench.ranking.flags import dataset_flags
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.charts.collection import charts
from vpbench.report.charts.style import Chart
from vpbench.report.details import Details
from vpbench.report.html import page_tables
from vpbench.report.html.methods import methods_paragraph, references, run_facts
from vpbench.report.html.page_tables import ClipTable, data_uri
from vpbench.report.html.summary import summary
from vpbench.report.html.terms import terms_in
from vpbench.report.tables.caveats import doubts_about
from vpbench.report.tables.latex import LatexStyle, latex
from vpbench.report.tables.leaderboard import leaderboard_table, run_notes, shown_standings
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.run_folder.paths import file_name

NO_ATTACKS = "The run has no attackers, or no trials for them."
#: The sections that follow the leaderboard and the doubts: each one's heading, and why a run may
#: have nothing to show there.
SECTIONS = {
    "trade-off": ("Privacy against utility", "That takes both attackers and a utility metric."),
    "sweeps": ("Sweeps", "No option was swept, or the run has no utility metric."),
    "attacks": ("Every attacker", NO_ATTACKS),
    "pools": ("Several utterances", "No evaluation set has a pool."),
    "gallery": ("Linking and singling out", "No evaluation set has a gallery."),
    "groups": ("Groups of speakers", "The protocol has no group_by."),
    "attributes": ("Attributes", "The protocol has no attribute attackers."),
    "scores": ("Scores and exposed speakers", "The run has no attacks, or its scores/ is gone."),
    "training": (
        "The attackers' training",
        "No attacker was trained in epochs, or training/ is gone.",
    ),
    "tables": ("The protocol's tables", "The protocol lays out no tables."),
    "clips": ("Clips", "They identify people, so a page holds them only with --clips."),
}


@dataclass
class Section:
    """A part of the page.

    Attributes:
        id: its anchor.
        absent: why it is empty, if it is.
        terms: the explanation of each term and attacker that it names.
    """

    id: str
    title: str
    absent: str = ""
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    clips: Sequence[ClipTable] = ()
    terms: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (self.tables or self.charts or self.clips)

    @property
    def text(self) -> str:
        """The words in it that may need explaining."""
        texts = [chart.caption for chart in self.charts]
        texts += [axes.get_ylabel() for chart in self.charts for axes in chart.figure.axes]
        for table in self.tables:
            texts += [table.title, *table.header, *table.notes]
            texts += [cell for row in table.rows for cell in row]
        return "\n".join(texts)


def page(
    datasets: Sequence[DatasetResults],
    tables: Mapping[str, Sequence[Table]],
    details: Details,
    view: View,
    clips: bool,
) -> str:
    """Returns the page.

    Args:
        datasets: the results on each evaluation set.
        tables: the run's, by their names in `Results.table_names`.
        details: the run's score files, training logs and clips.
        view: what the reader chose to see.
        clips: whether the page holds audio.
    """
    metadata = datasets[0].metadata
    leaderboard = Section("leaderboard", "Leaderboard", tables=tables["leaderboard"])
    sections = {key: Section(key, *words) for key, words in SECTIONS.items()}
    for key, section in sections.items():
        section.tables = tables.get(key, ()) if key not in metadata.tables else ()
        section.charts = charts(datasets, details, view, key)
    attacked = [results for results in datasets if results.has_attacks]
    sections["attacks"].tables = [page_tables.attack_matrix(results, view) for results in attacked]
    exposed = [page_tables.exposed_table(results, details, view) for results in attacked]
    sections["scores"].tables = [table for table in exposed if table.rows]
    sections["tables"].tables = [table for name in metadata.tables for table in tables[name]]
    if clips:
        players = [page_tables.clip_table(results, details, view) for results in datasets]
        sections["clips"].clips = [table for table in players if table.rows]
    for section in (leaderboard, *sections.values()):
        section.terms = terms_in(section.text, metadata, view)

    provenance = [page_tables.data_table(metadata), page_tables.plugin_table(metadata)]
    provenance.append(page_tables.speed_table(datasets[0]))
    methods = methods_paragraph(datasets)
    return _template("page.html").render(
        metadata=metadata,
        warnings=run_notes(metadata),
        summaries=[summary(results, view, len(datasets) > 1) for results in datasets],
        leaderboard=leaderboard,
        doubts=_doubts(datasets, view),
        sections=[section for section in sections.values() if not section.is_empty],
        absent=[section for section in sections.values() if section.is_empty],
        facts=run_facts(metadata),
        methods=methods,
        references=references(methods),
        provenance=[table for table in provenance if table.rows],
        protocol=json.dumps(metadata.protocol, indent=1, ensure_ascii=False),
    )


def notebook_view(datasets: Sequence[DatasetResults], details: Details, view: View) -> str:
    """Returns the leaderboards and the charts of privacy against utility, as a piece of HTML."""
    drawn = [
        each for kind in ("trade-off", "sweeps") for each in charts(datasets, details, view, kind)
    ]
    leaderboards = [leaderboard_table(results, view) for results in datasets]
    return _template("notebook.html").render(leaderboards=leaderboards, charts=drawn)


def _doubts(datasets: Sequence[DatasetResults], view: View) -> dict[str, tuple[int, list[str]]]:
    """For what each kind of flag means: how often it was raised, and each wording once."""
    found: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for results in datasets:
        where = f" on {results.dataset}" if len(datasets) > 1 else ""
        for flag in dataset_flags(results):
            found[flag.meaning][where, flag].append("All systems")
        for standing in shown_standings(results, view):
            for flag in doubts_about(results, standing):
                found[flag.meaning][where, flag].append(view.name(standing.system))
    grouped = {}
    for meaning, own in found.items():
        lines = [f"{join_names(names, 99)}{where}: {text}." for (where, text), names in own.items()]
        grouped[meaning] = (sum(map(len, own.values())), lines)
    return grouped


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["data_uri"] = data_uri
    environment.filters["latex"] = lambda table: latex(table, LatexStyle())
    environment.filters["printed_parts"] = page_tables.printed_parts
    environment.filters["file_name"] = file_name
    return environment.get_template(name)
