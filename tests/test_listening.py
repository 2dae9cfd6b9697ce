"""Listening tests: the page in a real browser, and the table of the answers that it saves."""

import base64
import io
import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from conftest import ROOT, Project, read_rows
from vpbench import InputError, Utterance
from vpbench.listening.answers import read_key, read_ratings
from vpbench.listening.design import choose_voices
from vpbench.listening.scores import mean_score, similarity_table

AWKWARD = "=a_b & </script>"
OPINIONS = {"same speaker": 5, "another speaker": 1, "faint": 4, AWKWARD: 2}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("listening"))
    levels = {"faint": 0.001, AWKWARD: 0.2}
    project.extend(anonymizers={k: {"use": "quick.py:hiss", "level": v} for k, v in levels.items()})
    done = project.cli("listening", "export", "protocol.yaml", "--out", "test", "--speakers", 4)
    assert done.returncode == 0, done.stderr
    project.key = read_key(project.folder / "test")
    project.page = project.folder / "test" / "test.html"
    return project


def save(file, key, ratings, **fields):
    answers = {"format": 1, "test": key.test, "listener": file.stem, "ratings": ratings}
    file.write_text(json.dumps(answers | {"saved": "2026-01-01T10:00:00Z"} | fields))
    return file


def opinions(key):
    return {i: OPINIONS[pair.system or pair.kind] for i, pair in enumerate(key.pairs)}


def test_the_page_names_nothing_and_plays_what_the_key_says_at_one_level(project):
    text = project.page.read_text()
    content = json.loads(re.search(r"const content = (.*);", text)[1])
    for word in ("faint", "hiss", "a_b", "eval-", "://"):
        assert word not in re.sub(r'"[A-Za-z0-9+/=]{1000,}"', "", text)
    audio = [soundfile.read(io.BytesIO(base64.b64decode(r)))[0] for r in content["recordings"]]
    assert np.ptp([20 * np.log10(each.std()) for each in audio]) < 0.5
    clear = {row["utterance"]: row for row in project.rows}
    assert len(project.key.pairs) == 4 * 4
    for pair, numbers in zip(project.key.pairs, content["pairs"], strict=True):
        first, second = clear[pair.reference], clear[pair.utterance]
        assert first is not second and first["gender"] == second["gender"]
        assert (first["speaker"] != second["speaker"]) == (pair.kind == "another speaker")
        likeness = [
            np.corrcoef(soundfile.read(row["path"])[0], audio[number])[0, 1]
            for row, number in zip((first, second), numbers, strict=True)
        ]
        low, high = {"": (0.99999, 1.1), "faint": (0.99, 0.99999), AWKWARD: (0.1, 0.9)}[pair.system]
        assert likeness[0] > 0.99999 and low < likeness[1] < high


def test_listeners_rate_in_a_browser_and_their_files_give_the_table(project):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    wanted, orders, files = opinions(project.key), [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(project.page.as_uri())
        assert not Axe().run(page).violations_count
        for _ in range(3):
            orders.append(page.evaluate("state.order"))
            for place, pair in enumerate(orders[-1]):
                if place == 2:
                    page.reload()  # loses nothing
                assert page.is_disabled("input[value='3']") and page.is_disabled("#next")
                page.click("h1")
                page.evaluate("async () => { for (const each of players) await each.play() }")
                page.check(f"input[value='{wanted[pair]}']")
                if place < len(wanted) - 1:
                    page.click("#next")
            with page.expect_download() as saving:
                page.click("#save")
            files.append(project.folder / saving.value.suggested_filename)
            saving.value.save_as(files[-1])
            page.click("#again")
    assert orders[0] != orders[1] != orders[2]
    done = project.cli("listening", "report", "test", *files, files[0], "--format", "csv")
    rows = read_rows(project.write("table.csv", done.stdout))
    assert {
        row["system"].lstrip("'") or row["kind"]: float(row["smos"]) for row in rows
    } == OPINIONS
    assert {(row["ratings"], row["listeners"], row["speakers"]) for row in rows} == {
        ("12", "3", "4")
    }
    latex = project.cli("listening", "report", "test", *files, "--format", "latex").stdout
    assert r"a\_b \&" in latex


def test_a_test_is_never_replaced_and_its_audio_is_that_of_a_run(project):
    before = project.page.read_bytes()
    again = project.cli("listening", "export", "protocol.yaml", "--out", "test")
    assert again.returncode == 2 and "already holds" in again.stderr
    assert project.page.read_bytes() == before
    assert project.check()["faint"]["anonymize"][0] > 0
    many = project.cli("listening", "export", "protocol.yaml", "--out", "new", "--speakers", 7)
    assert many.returncode == 2 and "only 6 have two trial utterances" in many.stderr


def test_a_listeners_last_file_counts_and_a_foreign_one_is_refused(project, tmp_path):
    key = project.key
    early = save(tmp_path / "a.json", key, {0: 1})
    late = save(tmp_path / "b.json", key, {0: 2, 1: 3}, listener="a", saved="2026-01-01T11:00:00Z")
    for files in ([early, late], [late, early]):
        ratings = read_ratings(key, files)
        assert ratings[:, :2].tolist() == [[2, 3]] and np.isnan(ratings[:, 2:]).all()
    assert "-" in [row[1] for row in similarity_table(key, ratings).rows]
    for ratings, fields, message in [
        ({0: 1}, {"test": "other"}, "another listening test"),
        ({99: 1}, {}, "another listening test"),
        ({0: 6}, {}, "less than or equal to 5"),
        ({0: 1}, {"format": 2}, "format"),
    ]:
        with pytest.raises(InputError, match=message):
            read_ratings(key, [save(tmp_path / "bad.json", key, ratings, **fields)])


def test_listeners_who_miss_the_anchors_are_a_doubt(project):
    careful = list(opinions(project.key).values())
    table = similarity_table(project.key, np.array([careful, [3] * len(careful)], float))
    assert "1 of 2 listeners" in table.notes[-1] and "[" not in table.rows[0][1]
    assert len(similarity_table(project.key, np.array([careful], float)).notes) == 1


def test_the_reference_is_from_another_session_and_genders_take_turns(tmp_path):
    utterances = [
        Utterance(
            f"{gender}{speaker}-{i}",
            f"{gender}{speaker}",
            tmp_path,
            gender,
            None,
            f"{i > 2}",
            4 + i,
        )
        for gender, speakers in (("f", 9), ("m", 3))
        for speaker in range(speakers)
        for i in range(5)
    ]
    voices = choose_voices(utterances, 6, seed=0)
    assert sorted(voice.source.gender for voice in voices) == list("fffmmm")
    assert all(voice.reference.session != voice.source.session for voice in voices)


@pytest.mark.parametrize(("listeners", "speakers"), [(3, 10), (10, 10), (30, 4)])
def test_the_interval_covers_the_truth_when_listeners_and_speakers_differ(listeners, speakers):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        opinion = 3 + rng.normal(0, 0.5, (listeners, 1)) + rng.normal(0, 0.5, speakers)
        ratings = rng.normal(opinion, 0.6).round().clip(1, 5)
        ratings[rng.random(ratings.shape) < 0.05] = np.nan
        score = mean_score(ratings)
        covered += score.low <= 3 <= score.high
    assert 940 <= covered <= 998


def test_files_of_format_1_still_open():
    folder = ROOT / "tests" / "formats" / "1" / "listening"
    key = read_key(folder)
    table = similarity_table(key, read_ratings(key, [folder / "answers.json"]))
    assert [row[1] for row in table.rows] == ["5.00", "1.00", "3.00"]
