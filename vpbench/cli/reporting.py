"""The commands that work from results that exist: `report` and `score`."""

import json
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import vpbench
from vpbench.problems import input_error

if TYPE_CHECKING:
    from vpbench.report.results import Results
    from vpbench.report.tables.latex import LatexStyle


class Format(StrEnum):
    """The values of `report --format`."""

    csv = "csv"
    latex = "latex"
    markdown = "markdown"
    html = "html"


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders of runs.")],
    format: Annotated[Format | None, typer.Option(help="Default: for the terminal.")] = None,
    table: Annotated[
        str, typer.Option(help="leaderboard, bands, or one in the run's tables/.")
    ] = "leaderboard",
    rows: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Only these systems.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The leaderboard's, as in privacy,wer.")
    ] = None,
    decimals: Annotated[int | None, typer.Option(help="Default: 1 for rates, else 2.")] = None,
    intervals: Annotated[bool | None, typer.Option(help="For all figures, or for none.")] = None,
    bands: Annotated[
        str | None, typer.Option(metavar="10,20", help="Rank by WER within these bands of EER.")
    ] = None,
    compare: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Test whether two systems differ.")
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the figures there, as PDF and PNG.")
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--name", metavar="KEY=TEXT", help="What to call a system or a column."),
    ] = None,
    latex_names: Annotated[
        list[str] | None,
        typer.Option("--latex-name", metavar="KEY=LATEX", help="The same, as LaTeX."),
    ] = None,
    significance: Annotated[
        str | None, typer.Option(metavar="SYSTEM", help="Star the values that differ from its.")
    ] = None,
    width: Annotated[
        str, typer.Option(metavar="auto|column|page", help="Of LaTeX tables and of figures.")
    ] = "auto",
    bare: Annotated[bool, typer.Option("--bare", help="With latex: only the tabular.")] = False,
    caption: Annotated[str | None, typer.Option(metavar="LATEX", help="With latex.")] = None,
    label: Annotated[str | None, typer.Option(help="With latex: for \\ref.")] = None,
    clips: Annotated[
        bool,
        typer.Option("--clips", help="With html: hold the run's clips, which identify people."),
    ] = False,
) -> None:
    """Join finished runs into one ranking, and print it as a table or a page."""
    from vpbench.report.tables.latex import LatexStyle
    from vpbench.run_folder.merge import Incomparable

    if (bare or caption or label) and format != Format.latex:
        raise input_error("--bare, --caption and --label need --format latex")
    if clips and format != Format.html:
        raise input_error("--clips needs --format html")
    if format == Format.html and (compare or bands or table != "leaderboard"):
        raise input_error("the page has its own tables; leave out --table, --bands and --compare")
    chosen = {table} - {"leaderboard"}
    if bands:
        chosen.add("bands")
    if len(chosen) > 1 or (chosen and compare):
        raise input_error("--table, --bands and --compare each choose a table; give one of them")
    try:
        loaded = [vpbench.load_results(*runs)]
    except Incomparable as error:
        if format == Format.html or figures or compare:
            raise
        print(f"{error}\nSo each run is shown alone.", file=sys.stderr)
        loaded = list(map(vpbench.load_results, runs))
    shown = [
        results.showing(
            rows=_listed(rows, list(results._metadata.systems)),
            columns=_listed(columns, []),
            decimals=decimals,
            intervals=intervals,
            bands=_numbers(bands),
            names=_pairs(names, "--name"),
            latex_names=_pairs(latex_names, "--latex-name"),
            significance=significance,
        )
        for results in loaded
    ]
    style = LatexStyle(cast(Any, width), bare, caption, label)
    _print(shown, format, "bands" if bands else table, compare, clips, style)
    if figures:
        files = shown[0].save_figures(figures, width="column" if width == "auto" else width)
        print(f"Wrote {len(files) // 2} figures to {figures}", file=sys.stderr)


def _print(
    shown: list["Results"],
    format: Format | None,
    table: str,
    pair: tuple[str, str] | None,
    clips: bool,
    style: "LatexStyle",
) -> None:
    from vpbench.cli.output import show
    from vpbench.csvfile import csv_text
    from vpbench.ranking.significance import Comparison
    from vpbench.report.results import written

    first = shown[0]
    if format is None and pair:
        show(first._comparison_tables(*pair))
    elif format is None:
        show([each for results in shown for each in results._tables(table)])
    elif format == Format.html:
        sys.stdout.buffer.write(first.html(clips=clips).encode())
    elif pair and format == Format.csv:
        rows = (list(row.values()) for row in first._comparisons(*pair))
        print(csv_text(list(Comparison.__annotations__), rows), end="")
    elif pair:
        print(written(first._comparison_tables(*pair), format, style), end="")
    elif format == Format.latex:
        tables = [each for results in shown for each in results._tables(table)]
        print(written(tables, format, style), end="")
    else:
        print("\n".join(results.text(cast(Any, format.value), table) for results in shown), end="")


def _listed(values: list[str] | None, known: list[str]) -> list[str]:
    """Splits a flag's values at commas, apart from `known` names, which may hold one."""
    names = []
    for value in values or ():
        names += [value] if value in known else value.split(",")
    return [name.strip() for name in names]


def _pairs(values: list[str] | None, flag: str) -> dict[str, str]:
    """The key ends at the first = that no sweep's system name explains, as in `a b=1=Name`."""
    pairs = {}
    for value in values or ():
        found = re.fullmatch(r"([^ =]+(?: [^ =]+=[^ =]+)+|[^=]+)=(.*)", value, re.DOTALL)
        if found is None:
            raise input_error(f"{flag} {value}: write KEY=NAME, as in knn-vc=kNN-VC")
        pairs[found[1]] = found[2]
    return pairs


def _numbers(text: str | None) -> list[float]:
    try:
        return [float(word) for word in text.split(",")] if text else []
    except ValueError:
        raise input_error(f"--bands {text}: write numbers, as in 10,20,30,40") from None


def score(
    scores: Annotated[
        Path, typer.Argument(help="`enrol trial score [label]` lines, or SpAnE's .npy.")
    ],
    trials: Annotated[Path | None, typer.Option(help="The list that labels the trials.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Give the privacy metrics of scores that were made elsewhere."""
    from vpbench.cli.output import score_table, show

    found = vpbench.score(scores, trials=trials)
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        show([score_table(scores.name, found)])
