import csv
import io
import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import vpbench
from conftest import ROOT, figure, read_rows
from vpbench.csvfile import csv_text, read_csv
from vpbench.metrics.privacy.eer import eer
from vpbench.report.tables.table import markdown_text
from vpbench.run_folder.paths import file_name

NAMES = ["a_b & 5%", "=1+1", "<b>[red]|*x*", r"../\input{x}#$^~", "[é] \u03b1=0.8 语 ą"]


@pytest.fixture
def results(project):
    systems = {
        name: {"use": "quick.py:hiss", "level": (i + 1) / 200} for i, name in enumerate(NAMES)
    }
    data = {
        "eval": {"2nd": {s: {"manifest": "manifest.csv", "split": s} for s in ("enrol", "trial")}}
    }
    data["eval"]["2nd"]["trials"] = "all"
    return project.extend(name="50% & #1", data=data, anonymizers=systems).run()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_the_latex_tables_compile_with_any_name(results):
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    source += r"\input{leaderboard}\input{tables/attacks}\end{document}"
    (results.folder / "paper.tex").write_text(source)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=results.folder, capture_output=True)
    assert done.returncode == 0, done.stdout[-1500:]
    assert r"a\_b \& 5\%" in results.text("latex")


def test_the_run_folder_is_the_record(project, results):
    rows = read_rows(project.out / "results.csv")
    assert ",".join(rows[0]) == "system,dataset,attacker,metric,group,value,low,high,n"
    assert {row["n"] for row in rows if row["group"] == "all"} == {"90", "180"}
    for row in read_csv(project.out / "results.csv"):
        if row["group"] == "all" and row["metric"] in ("deid_eer", "unlink_eer"):
            name = f"{row['dataset']}.lazy.{row['metric'].removesuffix('_eer')}.csv"
            scores = read_rows(project.out / "scores" / file_name(row["system"]) / name)
            kinds = [
                [float(s["score"]) for s in scores if s["label"] == k]
                for k in ("target", "nontarget")
            ]
            assert float(row["value"]) == pytest.approx(100 * eer(*kinds), abs=1e-6)
    shown = project.cli("report", "out").stdout
    assert all(name in shown for name in NAMES) and "original (unprotected)" in shown
    for format, suffix in (("csv", "csv"), ("latex", "tex"), ("markdown", "md")):
        printed = project.cli("report", "out", "--format", format).stdout
        assert printed == (project.out / f"leaderboard.{suffix}").read_text()
    assert set(vpbench.load_results(project.out).leaderboard.system) == {*NAMES, "original"}
    assert str(project.folder) not in (project.out / "run.json").read_text()


def test_a_damaged_or_newer_run_is_refused(project):
    clear = figure(project.run(), "original", "deid_eer", "lazy")
    assert figure(vpbench.load_results(project.out), "original", "unlink_eer", "lazy") == clear
    table, record = project.out / "results.csv", project.out / "run.json"
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    assert "but the run wrote 8" in project.cli("report", "out").stderr
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 2}))
    done = project.cli("report", "out", "outt")
    assert done.returncode == 2
    assert "needs a newer vpbench" in done.stderr and "Did you mean 'out'" in done.stderr


def test_metrics_is_results_csv_and_figures_is_its_alias():
    folder = ROOT / "results" / "demo"
    results = vpbench.load_results(folder)
    rows = read_csv(folder / "results.csv")
    assert list(results.metrics) == list(rows[0])
    assert list(results.metrics.value) == [float(row["value"]) for row in rows]
    assert results.figures.equals(results.metrics)


def test_the_page_is_kept_until_the_code_or_template_that_draws_it_changes(project):
    copy = project.folder / "copy"
    shutil.copytree(ROOT / "vpbench", copy / "vpbench")
    page = project.out / "report.html"

    def run():
        options = ["--out", "out", "--device", "cpu"]
        done = project.cli("run", "protocol.yaml", *options, PYTHONPATH=str(copy))
        assert done.returncode == 0, done.stderr

    run()
    page.write_text("kept" + page.read_text())
    run()
    assert page.read_text().startswith("kept")
    for name, words in (
        ("report/html/page.html", "How the run was made"),
        ("ranking/flags.py", "With few speakers"),
    ):
        file = copy / "vpbench" / name
        file.write_text(file.read_text().replace(words, f"Edited {name}"))
        run()
        assert f"Edited {name}" in page.read_text()


WORDS = st.text("aA =+-@'\"\t,.*_`<>&|[]()!#\\~$:/é", min_size=1, max_size=12)


@given(WORDS)
def test_no_csv_cell_is_a_formula(text):
    (_, (cell, number)) = csv.reader(io.StringIO(csv_text(["a", "b"], [[text, -1.5]])))
    assert cell[0] not in "=+-@\t" and cell.removeprefix("'") == text and number == "-1.5"


@given(WORDS.filter(str.strip))
def test_markdown_shows_text_as_it_is(text):
    parser = MarkdownIt("gfm-like", {"linkify": False})
    tokens = parser.parse(f"| x |\n|---|\n| {markdown_text(text)} |\n")
    parts = [token for token in tokens if token.type == "inline"][1].children
    assert [(part.type, part.content) for part in parts] == [("text", " ".join(text.split()))]


@given(WORDS, WORDS)
def test_names_become_distinct_plain_file_names(first, second):
    assert not set(file_name(first)) & set("/.\\ ")
    assert (file_name(first).lower() == file_name(second).lower()) == (first == second)
