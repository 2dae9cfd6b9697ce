"""Labels, and what rests on them: groups, emotion, attribute attacks and galleries."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import vpbench
from conftest import figure, read_rows
from vpbench.data.kaldi import read_kaldi
from vpbench.data.locations import Locator
from vpbench.data.manifest import read_manifest
from vpbench.data.ravdess import read_ravdess
from vpbench.dsp import LinearClassifier, classifier
from vpbench.metrics.recall import uar_estimates
from vpbench.metrics.utility.mos import PredictedMOS
from vpbench_anonymizers.mcadams import McAdams

PROBE = {"gender": {"use": "probe", "label": "gender", "encoder": "spectrum"}}
HISS = {"hiss": {"use": "quick.py:hiss", "level": 0.01}}


def label(project, **columns):
    for row in project.rows:
        row.update({name: value_of(row) for name, value_of in columns.items()})
    project._write_manifest()
    return project


def test_every_other_column_is_a_label_and_spelling_makes_no_class(project):
    rows = ["a,s,Happy,1", "b,s,happy ,1.0", 'c,s," HAPPY",', "d,s,,NA", "e,s,nan,2"]
    file = project.write("m.csv", "\n".join(["path,speaker,Main Emotion,n", *rows]))
    utterances = [item.utterance for item in read_manifest(file)]
    assert [u.label("main emotion") for u in utterances] == ["happy"] * 3 + [None] * 2
    assert [u.label("N") for u in utterances] == ["1", "1", None, None, "2"]
    assert utterances[0].labels == {"main_emotion": "Happy", "n": "1"}


def test_kaldi_and_ravdess_have_labels(project, caplog):
    files = {"wav.scp": "a x\nb y", "utt2spk": "a s\nb s", "utt2emo": "a ang\nb", "utt2dur": "a 1"}
    files |= {"spk2accent": "s New York", "utt2twice": "a 1\na 2", "utt2emo.bak": "a sad"}
    for name, text in files.items():
        project.write(f"k/{name}", text)
    listed = read_kaldi(project.folder / "k", Locator((), project.cache, False))
    expected = [{"accent": "New York", "emotion": "ang"}, {"accent": "New York"}]
    assert [item.utterance.labels for item in listed] == expected and "twice" in caplog.text
    for name in ("A/03-01-05-02-02-01-12", "copy/A/03-01-05-02-02-01-12", "A/03-02-05-01-01-01-12"):
        project.write(f"r/{name}.wav", "")
    ((utterance, *_),) = (vars(item).values() for item in read_ravdess(project.folder / "r"))
    assert (utterance.label("emotion"), utterance.gender, utterance.text[:4]) == (
        "angry",
        "f",
        "Dogs",
    )


def test_groups_have_the_figures_of_their_utterances_alone(project, caplog):
    label(project, accent=lambda row: {"f": "North", "m": "south "}[row["gender"]])
    label(project, age=lambda row: {"0": "old", "1": "young"}.get(row["speaker"][-1], ""))
    project.extend(anonymizers=HISS, utility={"snr": "snr"}, group_by=["Accent", "age"])
    results = project.run()
    for metric, attacker in (("snr", ""), ("deid_eer", "lazy")):
        by_group = results.metrics.query(f"system == 'hiss' and metric == '{metric}'")
        rows = by_group.set_index("group")[["value", "low", "high", "n"]]
        assert rows.loc["accent=north"].equals(rows.loc["f"].rename("accent=north")), attacker
        assert (
            rows.low.isna()["age=old"] and rows.n["age=old"] + rows.n["age=young"] < rows.n["all"]
        )
    assert "age 'old', 'young' will have no interval" in caplog.text
    text = results.text("markdown", "groups")
    table = read_rows(project.out / "tables/groups.csv")
    own = [row for row in table if row["system"] == "hiss" and row["attacker"]]
    worst = min(own, key=lambda row: min(float(row["value"]), 100 - float(row["value"])))
    assert f"worst-protected group is {worst['group'].replace('=', ': ')}" in text
    assert "worst-protected speaker is eval-" in text
    assert "Did you mean 'accent'" in project.extend(group_by=["acent"]).problems()


def test_a_label_is_recomputed_only_for_what_reads_it(project):
    code = "import vpbench\nclass M(vpbench.UtilityMetric):\n    def measure(self, clip, _):\n"
    project.write("read.py", code + "        return {'n': float(clip.utterance.labels['n'])}")
    project.with_few_utterances().extend(anonymizers=HISS, utility={"m": "read.py:M"})
    assert figure(label(project, n=lambda row: "1").run(), "hiss", "n") == 1
    todo = label(project, n=lambda row: "2").check()["hiss"]
    assert {stage for stage, (_, left) in todo.items() if left} == {"measure", "summarise"}
    assert figure(project.run(), "hiss", "n") == 2


def test_gender_is_inferred_beside_chance_and_clear_speech(project):
    project.write("noise.py", "def noise(audio, rng): return rng.normal(0, 0.1, 32000)")
    data = {"eval": {"small": {"gallery": [2, 3]}}}
    results = project.extend(anonymizers={"n": "noise.py:noise"}, attributes=PROBE, data=data).run()
    rows = results.metrics.query("metric == 'uar' and group == 'all'").set_index("system")
    assert rows.value["original"] > 75 and rows.low["n"] <= 50 <= rows.high["n"]
    assert "| chance | 50.0 |" in results.text("markdown", "attributes")
    linked = figure(results, "original", "deid_linkability", "lazy", "gallery-3")
    assert linked == pytest.approx(figure(results, "original", "deid_rank1", "lazy"))
    assert "| chance | 3 | 33.3 | 44.4 |" in results.text("markdown", "gallery")
    assert "no gallery of 4" in project.problems(set="data.eval.small.gallery=[4]")


def test_an_attribute_attacker_sees_only_the_audio(project):
    project.write(
        "cheat.py",
        "import vpbench\nclass Cheat(vpbench.AttributeAttacker):\n    label = 'sex2'\n"
        "    def predict(self, clip):\n        u = clip.utterance\n"
        "        return {u.label('sex2') or u.gender or 'f': 1}",
    )
    label(project, sex2=lambda row: row["gender"]).extend(attributes={"c": "cheat.py:Cheat"})
    assert figure(project.run(), "original", "uar", "c") == 50


@pytest.mark.parametrize(
    ("value_of", "message"),
    [
        (lambda row: "", "no utterance of data.eval.small has the label 'kind'"),
        (lambda row: "a", "only the class 'a'"),
        (lambda row: "Odd" if row["speaker"] == "train-f00" else row["gender"], "has kind 'odd'"),
        (lambda row: row["gender"] + row["speaker"][0], "kind 'fe', 'me', which data.train lacks"),
    ],
)
def test_bad_labels_are_named_before_any_work(project, value_of, message):
    attributes = {"k": PROBE["gender"] | {"label": "kind"}}
    assert message in label(project, kind=value_of).extend(attributes=attributes).problems()


def test_the_emotion_probe_finds_a_real_label_and_not_the_speaker(project):
    """Gender stands in for an emotion. A class that only the speaker gives away stays at chance."""
    label(project, emotion=lambda row: row["gender"], odd=lambda row: int(row["speaker"][-1]) % 2)
    source = {"manifest": "manifest.csv", "split": "train", "where": {"emotion": ["F", "m"]}}
    data = {"train": None, "eval": {"small": None, "e": {"trial": source, "trials": "none"}}}
    utility = {"emotion": {"use": "emotion"}, "odd": {"use": "emotion", "label": "odd"}}
    results = project.extend(data=data, utility=utility, attackers=None).run()
    assert figure(results, "original", "emotion_uar") > 90
    assert figure(results, "original", "emotion_uar:odd") < 70
    assert "Emotion UAR ↑" in results.text("markdown") and "Privacy" not in results.text("markdown")
    assert "Did you mean 'f'" in project.problems(set="data.eval.e.trial.where.emotion=[ff]")


def test_the_classifier_is_class_balanced_ridge_regression(monkeypatch):
    monkeypatch.setattr(classifier, "RIDGES", (0.3,))
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 90, p=[0.7, 0.2, 0.1])
    vectors = 5 + rng.normal(size=(90, 8)) * np.arange(1, 9) + classes[:, None]
    ours = LinearClassifier.fit(vectors, classes.tolist(), list(map(str, np.arange(90) % 7)))
    standard = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    weights = 30 / np.bincount(classes)[classes]
    theirs = Ridge(0.3 * 8).fit(standard, np.eye(3)[classes], weights)
    assert ours(vectors) == pytest.approx(theirs.predict(standard), abs=1e-4)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xyz")), min_size=1), st.booleans()
)
def test_always_naming_one_class_is_chance(rows, by_speaker):
    rows = [(speaker, name) for speaker, _ in rows for name in "xyz"] + rows
    utterances = [vpbench.Utterance(str(i), row[0], None) for i, row in enumerate(rows)]
    found = uar_estimates(utterances, [row[1] for row in rows], ["x"] * len(rows), by_speaker)
    assert found[0].value == pytest.approx(100 / 3)


def test_predicted_mos_is_its_packages_and_prefers_clear_speech(real_speech):
    from distillmos import ConvTransformerSQAModel

    metric, theirs = PredictedMOS(), ConvTransformerSQAModel().eval()
    for audio, _ in real_speech[:2]:
        clear = vpbench.Clip(audio=audio)
        changed = vpbench.Clip(audio=McAdams().anonymize(clear))
        ours = [metric.measure(clip, clear)["predicted_mos"] for clip in (clear, changed)]
        with torch.no_grad():
            assert ours[0] == pytest.approx(theirs(torch.tensor(audio)[None]).item(), abs=0.01)
        assert ours[0] > ours[1]


def test_a_class_is_the_same_however_a_spreadsheet_writes_it():
    def read(cell):
        return vpbench.Utterance("u", "s", None, labels={"age": cell}).label("Age")

    assert {read(cell) for cell in ("20", "20.0", "20.00", "2.0E+01")} == {"20"}
    assert {read(cell) for cell in ("#DIV/0!", "#REF!", "NA")} == {None}
    assert read("1.10") != read("1.1")
