"""`data.corpus`, which is split automatically, and `vpbench init`."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vpbench
from conftest import DEMO, figure, read_rows
from vpbench.cli.starter import write_protocol
from vpbench.data.speaker_split import SplitSizes, split_corpus
from vpbench.data.utterance import Listed, Utterance

SIZES = SplitSizes(None, None, None, 4, None, None)


def speakers(items):
    return {item.utterance.speaker for item in items}


@given(st.integers(8, 60), st.floats(0, 1), st.integers(0, 9), st.randoms(use_true_random=True))
def test_a_split_is_disjoint_balanced_and_across_sessions(count, female, seed, random):
    listed = []
    for speaker in range(count):
        gender = "f" if speaker < female * count else "m"
        for i in range(random.randint(2, 9)):
            session = str(random.randint(0, speaker % 3))
            utterance = Utterance(f"{speaker}-{i}", str(speaker), Path(), gender, None, session)
            listed.append(Listed(utterance))
    parts = split_corpus(listed, SIZES, seed)
    assert parts == split_corpus(listed[::-1], SIZES, seed) != split_corpus(listed, SIZES, seed + 1)
    groups = [speakers(parts[name]) for name in ("train", "targets", "trial")]
    assert sum(map(len, groups)) == len(set.union(*groups)) == count
    assert speakers(parts["enrol"]) == groups[2] and min(len(groups[0]), len(groups[2])) >= 4
    women = {item.utterance.speaker for item in listed if item.utterance.gender == "f"}
    for group in groups:
        assert abs(len(group & women) - len(group) * len(women) / count) <= 1.5
    assert not set(parts["enrol"]) & set(parts["trial"])
    for speaker in groups[2]:
        every, enrolled, tried = (
            {item.utterance.session for item in items if item.utterance.speaker == speaker}
            for items in (listed, parts["enrol"], parts["trial"])
        )
        assert len(every) == 1 or not enrolled & tried


def test_the_lists_of_a_run_give_the_same_run_again(project):
    data = {"train": None, "targets": None, "eval": None, "corpus": {"manifest": "manifest.csv"}}
    centred = {"centred": {"use": "quick.py:Centred", "encoder": "spectrum"}}
    rest = {"anonymizers": {"mix": "quick.py:Mix"}, "attackers": centred}
    split = project.extend(data=data, **rest).run()

    def source(name):
        return {"manifest": "manifest.csv", "only": f"out/lists/{name}.txt", "split": None}

    sides = {side: source(side) for side in ("enrol", "trial")}
    data = {name: source(name) for name in ("train", "targets")}
    project.extend(data=data | {"eval": {"small": None, "test": sides}}, **rest)
    assert project.run(out=project.folder / "again").metrics.equals(split.metrics)


def speaker_folders(project, count, name="my: corpus #1", below=""):
    rows = read_rows(DEMO / "manifest.csv")
    chosen = list(dict.fromkeys(row["speaker"] for row in rows))[:count]
    (project.folder / name).mkdir(parents=True, exist_ok=True)
    for row in rows:
        if row["speaker"] in chosen and int(row["utterance"][-2:]) < 4:
            file = project.folder / name / below / row["path"]
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(DEMO / row["path"], file)
    return project.folder / name


def init(project, corpus, layout=None):
    return "\n".join(write_protocol(corpus, project.folder / "new.yaml", layout, project.cache))


def test_init_and_run_give_a_verdict_on_a_plain_folder(project):
    project.protocol.unlink()
    done = project.cli("init", speaker_folders(project, 8).name)
    assert "32 utterances of 8 speakers" in done.stdout, done.stderr
    assert len(project.protocol.read_text().splitlines()) <= 20
    assert "standard-1" in project.protocol.read_text()
    board = project.run(set="utility.wer=null").leaderboard.set_index("system")
    assert board.status["mcadams"] == "ranked"
    written = project.protocol.read_text()
    done = project.cli("init", DEMO)
    assert done.returncode == 2 and "exists already" in done.stderr
    assert project.protocol.read_text() == written


REAL = {
    "LibriSpeech/test-clean": "480 utterances of 40 speakers (20 female, 20 male)",
    "speechocean-mini": "140 utterances of 20 speakers",
    "speechocean-mini/manifest.csv": "in the layout `manifest`",
}


@pytest.mark.parametrize("corpus", REAL)
def test_init_reads_real_corpora(project, shared, corpus):
    assert REAL[corpus] in init(project, shared / "corpora" / corpus)
    found = vpbench.check(project.folder / "new.yaml", cache=project.cache, quiet=True)
    assert list(found) == ["original", "mcadams"]


@pytest.mark.long
@pytest.mark.parametrize("corpus", list(REAL)[:2])
def test_init_and_run_give_a_verdict_on_real_corpora(project, shared, corpus):
    init(project, shared / "corpora" / corpus)
    results = vpbench.run(project.folder / "new.yaml", cache=project.cache, out=project.out)
    assert figure(results, "original", "deid_eer", "semi-stem") < 20
    assert not results.failures and results.leaderboard.privacy_eer.notna().all()


def test_init_keeps_a_manifests_own_splits(project):
    assert "own splits" in init(project, project.folder / "manifest.csv")
    assert (
        "targets: {manifest: manifest.csv, split: target}"
        in (project.folder / "new.yaml").read_text()
    )


def test_init_reads_kaldi_and_asks_which_of_two_readings(project):
    project.write("wav.scp", "".join(f"{r['utterance']} {r['path']}\n" for r in project.rows))
    project.write("utt2spk", "".join(f"{r['utterance']} {r['speaker']}\n" for r in project.rows))
    with pytest.raises(vpbench.InputError, match=r"2 ways: .*\(kaldi\), .*\(manifest\)"):
        init(project, project.folder)
    count = len(Counter(row["speaker"] for row in project.rows))
    assert f"of {count} speakers" in init(project, project.folder, "kaldi")


def test_with_few_speakers_init_trains_on_librispeech(project, shared):
    assert "vpbench data fetch libri-mini" in init(project, speaker_folders(project, 3))
    project.write("protocol.yaml", "extends: new.yaml")
    assert "mcadams" in project.check(data=shared / "corpora")
    assert "To train the attackers on LibriSpeech" in project.problems(set="data.train=null")


@pytest.mark.parametrize(
    ("count", "below", "message"),
    [
        (0, [""], "holds no audio files. A corpus needs a subfolder"),
        (1, [""], "at least two speakers with two utterances each"),
        (3, ["wav"], "can be read in two ways"),
        (3, ["monday", "friday"], "If the speakers are friday, monday"),
    ],
)
def test_init_says_what_it_needs(project, count, below, message):
    for folder in below:
        corpus = speaker_folders(project, count, below=folder)
    with pytest.raises(vpbench.InputError, match=message):
        init(project, corpus)
    assert not (project.folder / "new.yaml").exists()
