"""`vpbench report`: joined runs, chosen tables, paired tests, figures and the page."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import vpbench
from conftest import Project, figure, read_rows
from vpbench.metrics.intervals import speaker_counts
from vpbench.metrics.privacy.eer import eer

ODD = "<b>_$x$ & 5%</b><script>alert(1)</script>"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", "--no-first-run"]
SHARED = {
    "attackers": {"centred": {"use": "quick.py:Centred", "encoder": "spectrum"}},
    "utility": {"snr": "snr", "wer": "errors.py:wer"},
}


def hiss(level):
    return {"use": "quick.py:hiss", "level": level}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Two runs under the same attackers, each with its own system named `loud`."""
    project = Project(tmp_path_factory.mktemp("paper"))
    project.write("errors.py", "def wer(audio, original): return 1000 * (audio - original).std()")
    project.write("wreck.py", "def wreck(audio, rng): return rng.uniform(-1, 1, len(audio))")
    first = {"half": "quick.py:halve", "loud": hiss(0.066), ODD: hiss(0.002)}
    project.extend(anonymizers=first, **SHARED).run(out=project.folder / "a", clips=2)
    second = {"half": "quick.py:halve", "loud": hiss(0.06), "wreck": "wreck.py:wreck"}
    project.extend(anonymizers=second, **SHARED).run(out=project.folder / "b")
    return project


def report(project, *arguments):
    done = project.cli("report", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_joined_runs_rank_as_one_run_would(project):
    joined = vpbench.load_results(project.folder / "a", project.folder / "b")
    board = joined.leaderboard.set_index("system")
    assert set(board.index) == {"half", "loud", "loud (b)", ODD, "wreck", "original"}
    alone = vpbench.load_results(project.folder / "b").leaderboard.set_index("system")
    assert board.privacy_eer["loud (b)"] == alone.privacy_eer["loud"]
    ranked = board[board.status == "ranked"]
    assert ranked["rank"].is_monotonic_increasing and ranked.ranked_as.is_monotonic_decreasing
    assert ranked["rank"]["loud"] == ranked["rank"]["loud (b)"], "they hardly differ"
    assert report(project, "a", "b", "--format", "csv") == joined.text("csv")


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("data.eval.small.trials=all", "their trials of 'small' differ"),
        ("attackers.centred=null", "only one has the attackers centred"),
        (
            "attackers.lazy.purify=[quantize]",
            "attackers 'lazy' differ in their plugin",
        ),
        ("data.train.first=3", "different training speech"),
    ],
)
def test_runs_with_other_trials_or_attackers_are_not_ranked_together(project, setting, reason):
    project.run(out=project.folder / "c", only="original", set=setting)
    with pytest.raises(vpbench.InputError, match=reason):
        vpbench.load_results(project.folder / "a", project.folder / "c")
    if "trials" in setting:
        done = project.cli("report", "a", "c", "--format", "markdown")
        assert reason in done.stderr and done.stdout.count("original (unprotected)") == 2
        assert project.cli("report", "a", "c", "--format", "html").returncode == 2


def test_rows_columns_decimals_arrows_and_bold(project):
    results = vpbench.load_results(project.folder / "b")
    options = [
        "--rows",
        "loud,half,wreck",
        "--columns",
        "privacy,wer,min_cllr,rtf",
        "--decimals",
        3,
    ]
    lines = report(project, "b", *options, "--intervals", "--format", "markdown").splitlines()
    assert lines[2] == "| # | System | Privacy EER ↑ | WER ↓ | min Cllr ↑ | RTF ↓ |"
    rows = (re.sub("<sup>.*?</sup>", "", line).strip("| ").split(" | ") for line in lines[4:7])
    cells = {row[1].split()[0]: row[2:] for row in rows}
    assert list(cells) == ["loud", "half", "wreck"] and lines[7] == ""
    assert cells["half"][1].startswith(f"**{figure(results, 'half', 'wer'):.3f} [")
    assert "**" not in "".join(cells["wreck"])
    worst = results.figures.query("system == 'half' and group == 'all'")
    assert cells["half"][2] == f"{worst[worst.metric.str.endswith('min_cllr')].value.min():.3f}"
    shown = results.showing(rows=["half"], columns=["wer"], decimals=0, intervals=True)
    assert list(shown.leaderboard)[4:-1] == ["wer", "wer_low", "wer_high"]
    assert "[" not in results.showing(intervals=False).text("markdown").split("\n\n")[1]
    for wrong, hint in (({"rows": ["halve"]}, "'half'"), ({"columns": ["werr"]}, "'wer'")):
        with pytest.raises(vpbench.InputError, match=f"Did you mean {hint}"):
            results.showing(**wrong)


def test_bands_rank_by_errors_within_privacy(project):
    board = vpbench.load_results(project.folder / "a").leaderboard.set_index("system")
    edge = (board.ranked_as["loud"] + board.ranked_as[["half", ODD]].max()) / 2
    rows = list(csv.reader(io.StringIO(report(project, "a", "--bands", edge, "--format", "csv"))))
    assert [row[1:4] for row in rows[1:]] == [
        [f"{edge:g} or more", "1", "loud"],
        [f"0 to {edge:g}", "1", ODD],
        [f"0 to {edge:g}", "2", "half"],
    ]


def test_the_paired_test_tells_real_differences_from_none(project):
    results = vpbench.load_results(project.folder / "a", project.folder / "b")
    same, other = (results.compare(s, "original").set_index("metric") for s in ("half", "wreck"))
    assert not same.differ["privacy_eer"] and same.p["privacy_eer"] > 0.5
    assert other.differ["privacy_eer"] and other.p["privacy_eer"] < 0.05
    assert same.high["privacy_eer"] - same.low["privacy_eer"] < 3  # unpaired, it would be wide
    assert "not shown" in report(project, "a", "--compare", "half", "original")


def test_a_paired_difference_agrees_with_a_bootstrap_of_the_score_files(project):
    cell = {"system": "loud", "attacker": "lazy", "minus": {"system": "half"}, "metric": "deid_eer"}
    table = {"intervals": True, "rows": [{"label": "gain"}], "columns": [cell | {"label": "d"}]}
    project.extend(anonymizers={"half": "quick.py:halve", "loud": hiss(0.06)}, tables={"d": table})
    project.run(out=project.folder / "d")
    (found,) = csv.DictReader(
        io.StringIO(vpbench.load_results(project.folder / "d").text("csv", "d"))
    )
    files = [
        read_rows(project.folder / f"d/scores/{s}/small.lazy.deid.csv") for s in ("loud", "half")
    ]
    differences = []
    speakers = [f"eval-{gender}0{i}" for gender in "fm" for i in range(3)]
    for counts in speaker_counts({speaker: speaker[5] for speaker in speakers})[1:].astype(int):
        drawn = np.repeat(speakers, counts).tolist()
        eers = []
        for rows in files:
            scores = {"target": [], "nontarget": []}
            for row in rows:
                other = 1 if row["label"] == "target" else drawn.count(row["trial"][:8])
                scores[row["label"]] += [float(row["score"])] * drawn.count(row["enrol"]) * other
            eers += [100 * eer(*scores.values())] if scores["nontarget"] else []
        differences += [eers[0] - eers[1]] if eers else []
    bounds = [float(found[f"d {side}"]) for side in ("low", "high")]
    assert bounds == pytest.approx(np.percentile(differences, [2.5, 97.5]), abs=1e-3)
    cell["minus"] = {"metric": "source_ver"}
    assert "same kind" in project.extend(tables={"d": table | {"columns": [cell]}}).problems()
    project.extend(anonymizers={"half": "quick.py:halve"}, **SHARED)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_figures_and_tables_go_into_a_paper(project):
    tables = [report(project, "a", "b", "--format", "latex", "--intervals", "--figures", "figures")]
    for options in (["--table", "bands"], ["--compare", ODD, "loud"]):
        tables.append(report(project, "a", *options, "--format", "latex"))
    names = [f"small.{name}" for name in ("det", "privacy-utility", "scores")]
    files = sorted(file.name for file in (project.folder / "figures").iterdir())
    assert files == [f"{name}.{ending}" for name in names for ending in ("pdf", "png")]
    body = "".join(tables + [rf"\includegraphics{{figures/{name}.pdf}}\par" for name in names])
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    project.write("paper.tex", start + body + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True)
    assert done.returncode == 0, done.stdout[-1500:]
    assert r"\textbf{" in tables[0] and r"$\uparrow$" in tables[0]


def test_clips_are_on_the_page_only_when_asked_for(project):
    assert "<audio" not in report(project, "a", "--format", "html")
    assert report(project, "a", "--format", "html", "--clips").count("<audio") == 2 * 4
    assert (
        "run it again with --clips"
        in project.cli("report", "b", "--format", "html", "--clips").stderr
    )
    out = project.folder / "e"
    for clips in (1, 0):
        project.run(out=out, only="original", clips=clips)
        assert ("<audio" in (out / "report.html").read_text()) == bool(clips)
        assert bool(list(out.rglob("*.flac"))) == bool(clips)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(project):
    file, heard, requests = project.folder / "a" / "report.html", [], []
    board = vpbench.load_results(file.parent).leaderboard
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(offline=True)
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: heard.append(what))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        table = page.locator("table").first

        def systems():
            names = table.locator("tbody td:nth-child(2) span").all_text_contents()
            return [re.sub(r" \(.*unprotected\)$", "", name) for name in names]

        assert systems() == list(board.system) and ODD in systems()
        for ascending in (True, False):
            table.get_by_role("button", name="WER").click()
            assert systems() == list(board.sort_values("wer", ascending=ascending).system)
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        playing = "async a => { a.muted = true; await a.play(); return a.duration }"
        assert page.locator("audio").nth(1).evaluate(playing) > 1
        text = page.inner_text("body")
        assert "another choice of them" in text and "quick.py:Centred" in text
        assert str(project.folder) not in page.content()
        browser.close()
    assert not heard and [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
