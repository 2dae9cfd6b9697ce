"""What the reports say of attackers that know more of an utterance than its audio."""

import csv
import html
import io
import json
import shutil

import pytest

import vpbench
from conftest import ROOT
from vpbench.export.gather import Gathered
from vpbench.export.run_folder import write_run_folder
from vpbench.run_folder.reading import read_run

TABLES = {
    "own": {"rows": [{"attacker": "spy"}]},
    "others": {"rows": [{"attacker": "honest"}]},
}


@pytest.fixture
def stored(tmp_path):
    """Opens the demo's stored run with two more attackers: `honest`, and `spy` with `fields`."""

    def make(**fields):
        folder = shutil.copytree(ROOT / "results" / "demo", tmp_path / "run", dirs_exist_ok=True)
        metadata = json.loads((folder / "run.json").read_text())
        honest = {"plugin": {"use": "x"}}
        metadata["attackers"] |= {"honest": honest, "spy": honest | fields}
        metadata["tables"] = TABLES
        (folder / "run.json").write_text(json.dumps(metadata))
        return vpbench.load_results(folder)

    return make


def csv_flags(text):
    return [row["flags"] for row in csv.DictReader(io.StringIO(text))]


def test_nothing_is_said_of_attackers_that_only_hear_the_audio(stored):
    page = stored().html()
    assert "is told" not in page and "without declaring" not in page


def test_declared_knowledge_is_noted_wherever_the_attacker_counts_and_is_no_flag(stored):
    flags = csv_flags(stored().text("csv"))
    results = stored(knows=["gender"])
    note = "spy is told each evaluation utterance's gender."
    for table in ("leaderboard", "attacks", "bands", "own"):
        for format in ("markdown", "latex"):
            assert results.text(format, table).count(note) == 1
    assert "is told" not in results.text("markdown", "others")
    page = html.unescape(results.html())
    assert note in page and "honest is told" not in page
    assert csv_flags(results.text("csv")) == flags


def test_all_declared_fields_are_named(stored):
    text = stored(knows=["gender", "session", "text"]).text("markdown")
    assert "spy is told each evaluation utterance's gender, session and text." in text


@pytest.mark.parametrize(
    ("reads", "deed"),
    [
        (["gender", "id"], "read the evaluation utterances' gender and id"),
        (["session"], "read the evaluation utterances' session"),
        (["path", "target"], "asked for the evaluation utterances' path and target (withheld)"),
        (
            ["speaker", "text"],
            "read the evaluation utterances' text and "
            "asked for the evaluation utterances' speaker (withheld)",
        ),
    ],
)
def test_an_undeclared_read_flags_every_system_and_tells_seen_from_withheld(stored, reads, deed):
    flag = f"spy {deed} without declaring it: declare what it needs in `knows`"
    flags = csv_flags(stored(reads=reads).text("csv"))
    assert len(flags) == 3
    assert all(flag in each and "honest" not in each for each in flags)


def test_the_flag_is_written_into_the_run_folder(stored):
    folder = stored(reads=["gender"]).folder
    run = read_run(folder)
    files = {name: (folder / name).read_text() for name in ("results.csv", "timings.csv")}
    write_run_folder(folder, Gathered(run.metadata, list(run.figures), files=files), clips=False)
    words = "spy read the evaluation utterances' gender without declaring it"
    (by_system,) = json.loads((folder / "run.json").read_text())["flags"].values()
    assert set(by_system) == set(run.metadata.systems)
    assert all(words in "\n".join(flags) for flags in by_system.values())
    for name in ("leaderboard.csv", "leaderboard.md", "leaderboard.tex", "tables/own.md"):
        assert words in (folder / name).read_text()
    page = html.unescape((folder / "report.html").read_text())
    assert f"<li>All systems: {words}" in page and "reads more than the audio" in page
