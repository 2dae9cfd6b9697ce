"""Tables that a protocol declares."""

import json
import subprocess
from dataclasses import replace

import pytest

import vpbench
from conftest import Project, figure, read_rows

SYSTEMS = {
    "hiss": "quick.py:hiss",
    "=a_b & 5%": {"use": "quick.py:Against", "encoder": "spectrum"},
}
ATTACKERS = {
    "rounded": {"use": "quick.py:Cosine", "encoder": "twin", "purify": ["quantize"]},
    "centred": {"use": "quick.py:Centred", "encoder": "spectrum"},
    "other": {"use": "quick.py:Cosine", "encoder": "other"},
}
TABLES = {
    "purified": {
        "title": "Under $ and #",
        "rows": [
            {"attacker": "lazy"},
            {"attacker": "other", "label": "Black {box}"},
            {"attacker": ["lazy", "rounded"], "label": "Mean"},
            {"metric": "snr"},
        ],
    },
    "all": {"metric": "unlink_eer", "intervals": True, "decimals": 2},
    "../by gender": {
        "attacker": "lazy",
        "rows": "systems",
        "columns": [{"group": "f"}, {"group": "m"}],
    },
}


@pytest.fixture(scope="module")
def tabled(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tables")).extend(
        encoders={"twin": "quick.py:spectrum", "other": "quick.py:upper_spectrum"},
        anonymizers=SYSTEMS,
        attackers=ATTACKERS,
        utility={"snr": "snr"},
        tables=TABLES,
    )
    return project, project.run()


def test_each_cell_is_its_figure_and_a_mean_folds_at_50(tabled):
    project, results = tabled
    rows = {(r["row"], r["metric"]): r for r in read_rows(project.out / "tables" / "purified.csv")}
    for metric in ("deid_eer", "unlink_eer"):
        lazy, rounded = (figure(results, "hiss", metric, name) for name in ("lazy", "rounded"))
        assert float(rows["lazy", metric]["hiss"]) == lazy
        mean = (min(lazy, 100 - lazy) + min(rounded, 100 - rounded)) / 2
        assert float(rows["Mean", metric]["hiss"]) == pytest.approx(mean)
    assert float(rows["SNR (dB)", "snr"]["hiss"]) == figure(results, "hiss", "snr")
    assert rows["SNR (dB)", "snr"]["original"] == ""
    women = figure(results, "hiss", "deid_eer", "lazy", "f")
    assert f"| hiss | {women:.1f} / " in results.text("markdown", "../by gender")


def test_a_mean_of_40_and_60_is_40_and_one_that_lacks_a_member_is_empty(tabled):
    _, results = tabled

    def mean(**values):
        figures = [f for f in results._run.figures if f.attacker not in ("lazy", "rounded")]
        names = ("deid_eer", "all")
        figures += [
            type(figures[0])("hiss", "small", a, *names, v, None, None, 1)
            for a, v in values.items()
        ]
        text = vpbench.Results(replace(results._run, figures=figures)).text("csv", "purified")
        return next(line for line in text.splitlines() if line.startswith("Mean")).split(",")[3]

    assert (mean(lazy=40, rounded=60), mean(lazy=40)) == ("40.0", "")


def test_cells_are_marked_by_what_the_encoder_is_and_not_by_its_name(tabled):
    project, results = tabled
    rows = {row["row"]: row for row in read_rows(project.out / "tables" / "all.csv")}
    marks = {name: (row["white_box"], row["same_backbone"]) for name, row in rows.items()}
    ours = "'=a_b & 5%"
    assert marks == {
        "lazy": (ours, ""),
        "rounded": (ours, ""),
        "centred": ("", ours),
        "other": ("", ""),
    }
    assert float(rows["lazy"]["hiss low"]) <= float(rows["lazy"]["hiss"])
    assert "White box" in results.text("markdown", "purified")
    assert "privacy is overstated" in results.text("markdown", "purified")
    assert "privacy is overstated" not in results.text("markdown", "all")


def test_they_compile_and_are_read_back_from_the_folder(tabled, tmp_path):
    project, results = tabled
    files = sorted((project.out / "tables").glob("*.tex"))
    assert len(files) == 4
    body = "".join(file.read_text() for file in files)
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + "\n" + body
    (tmp_path / "p.tex").write_text(page + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], cwd=tmp_path, check=True)
    shown = project.cli("report", project.out, "--table", "all", "--format", "latex")
    assert shown.stdout == results.text("latex", "all")
    wrong = project.cli("report", project.out, "--table", "purifed")
    assert wrong.returncode == 2 and "Did you mean 'purified'" in wrong.stderr


def test_what_is_removed_or_not_run_leaves_the_table(tabled, tmp_path):
    results = tabled[0].run(out=tmp_path, only="hiss", set="attackers.rounded=null")
    header, *rows = results.text("csv", "purified").splitlines()
    assert header == "row,metric,original,hiss,white_box,same_backbone"
    assert {row.split(",")[0] for row in rows} == {"lazy", "Black {box}", "SNR (dB)"}
    emptied = tabled[0].run(out=tmp_path, only="hiss", set="attackers.lazy=null")
    assert emptied.text("csv", "../by gender") == "row,metric,white_box,same_backbone\n"
    assert tabled[0].cli("report", tmp_path, "--table", "../by gender").returncode == 0


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"rows": [{"attacker": "lasy"}]}, "no attacker 'lasy'. Did you mean 'lazy'"),
        ({"dataset": "big"}, "no dataset 'big'"),
        ({"columns": [{"system": "orignal"}]}, "Did you mean 'original'"),
        ({"metric": "eer"}, "an attacker has no 'eer'"),
        ({"rows": [{"label": "x"}]}, "a cell needs an `attacker`"),
        ({"rows": "systems"}, "both a row and a column choose the system"),
        ({"columns": [{"group": "f"}]}, "a cell has no `system`"),
        ({"rows": [{"atacker": "lazy"}]}, "unknown key 'atacker'"),
        ({"decimals": -1}, "decimals is -1"),
        ("rows", "should be a mapping"),
    ],
)
def test_a_faulty_table_is_refused_before_any_work(tabled, table, message):
    assert message in tabled[0].problems(set=f"tables.t={json.dumps(table)}")


def test_a_metric_may_keep_to_some_sets(project):
    sides = {side: {"manifest": "manifest.csv", "split": side} for side in ("enrol", "trial")}
    project.extend(
        data={"eval": {"again": sides}},
        anonymizers={"quiet": "quick.py:halve"},
        utility={"snr": {"use": "snr", "datasets": ["again"]}},
    )
    figures = project.run().figures.query("metric == 'snr'")
    assert set(figures.dataset) == {"again"}
    assert figures.value.tolist() == pytest.approx([6.02] * 4, abs=0.01)
    assert "Did you mean 'again'" in project.problems(set="utility.snr.datasets=[agian]")
