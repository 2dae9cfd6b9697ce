"""Agreement with the VoicePrivacy Challenge of 2024 and 2026, and its protocol on stand-ins.

The expected values are what the challenge's own functions (its 2026 repository at e6810a4) and
voice-anonymization-legal-eval (at a98d149) give for the inputs in challenge_cases.py.
"""

import zipfile

import challenge_cases as cases
import numpy as np
import pytest
import torch

import stand_ins
import vpbench
from conftest import figure
from vpbench.data.trials import Trials
from vpbench.metrics.privacy.gallery import gallery_estimates
from vpbench.metrics.recall import uar_estimates
from vpbench.metrics.utility.wer import WER
from vpbench.report.tables.leaks import gallery_chance
from vpbench_attackers.encoders.wavlm_ecapa import TwoStreams
from vpbench_attackers.lazy_informed import LazyInformed


def scored(normalise=False):
    enrol, trial = cases.embeddings()

    def side(vectors):
        places = np.ndindex(*vectors.shape[:2])
        return tuple(vpbench.Utterance(f"{i:02}-{j}", f"{i:02}", None) for i, j in places)

    trials = Trials(side(enrol), side(trial), "all")
    attacker = LazyInformed(None, normalise=normalise)
    return trials, attacker.score(list(enrol), trial.reshape(-1, 12), trials.pairs())


@pytest.mark.parametrize(("normalise", "expected"), [(False, 14.97283), (True, 13.73188)])
def test_the_eer_of_2024_and_of_2026(normalise, expected):
    trials, scores = scored(normalise)
    assert vpbench.score(scores, labels=trials.is_target())["eer"] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize(("text", "expected"), [("vpc2024", 70.0), ("vpc2026", 42.30769)])
def test_the_wer_of_each_track(text, expected):
    shares = [WER(text=text).compare("wer", *pair)["wer"] for pair in cases.TEXTS]
    wer = sum(share.count for share in shares) / sum(share.total for share in shares)
    assert wer == pytest.approx(expected, abs=1e-4)


def test_the_uar_by_speaker_and_pooled():
    speakers, true, predicted = zip(*cases.predictions(), strict=True)
    utterances = [vpbench.Utterance(str(i), name, None) for i, name in enumerate(speakers)]
    found = {each.group: each.value for each in uar_estimates(utterances, true, predicted, True)}
    recalls = {"class=ang": 56.746, "class=hap": 56.603, "class=neu": 51.927, "class=sad": 57.106}
    assert found == pytest.approx({"all": 55.5954} | recalls, abs=1e-3)
    assert uar_estimates(utterances, true, predicted)[0].value == pytest.approx(55.18318)


def test_singling_out_and_linkability():
    """The reference is a mean over 6,000 random galleries, with a standard error of 0.65."""
    trials, scores = scored()
    found = gallery_estimates(trials, [scores], [5, 20])
    assert [each.value for each in found["singling_out"]] == pytest.approx([59.47, 45.80], abs=1.5)
    assert [each.value for each in found["linkability"]] == pytest.approx([77.42, 54.63], abs=1.5)


def test_an_attacker_that_guesses_links_by_chance_and_ties_are_guesses():
    trials, scores = scored()
    for guesses in (np.zeros(len(scores)), np.random.default_rng(0).random(len(scores))):
        found = gallery_estimates(trials, [guesses], [10])
        for measure, (estimate,) in found.items():
            assert estimate.value == pytest.approx(gallery_chance(measure, 10), abs=5)


def test_wavlm_ecapa_is_the_challenges_network():
    network = stand_ins.fill_by_name(TwoStreams(1024, 24)).eval()
    with torch.no_grad():
        start = network(*cases.network_inputs())[0, :4].tolist()
    assert len(network.state_dict()) == 500
    assert start == pytest.approx([0.173375, 0.137573, 0.487402, 0.729499], abs=1e-3)


def lay_out(project, name, rows, enrolled=(), **labels):
    lines = {
        "wav.scp": [f"{row['utterance']} {row['path']}" for row in rows],
        "utt2spk": [f"{row['utterance']} {row['speaker']}" for row in rows],
        "text": [f"{row['utterance']} {row['text'].upper()}" for row in rows],
        "spk2gender": sorted({f"{row['speaker']} {row['gender']}" for row in rows}),
        "trials": [
            f"{speaker} {row['utterance']} {'non' * (speaker != row['speaker'])}target"
            for speaker in enrolled
            for row in rows
        ],
    }
    for file, content in (lines | labels).items():
        if content:
            project.write(f"vpc/data/{name}/{file}", "\n".join(content))


@pytest.fixture
def challenge(project):
    """The challenge's folder, with a little of the demo's speech and small random models."""

    def split(name, each):
        rows = [row for row in project.rows if row["split"] == name]
        speakers = sorted({row["speaker"] for row in rows})[::2]
        return [row for s in speakers for row in [r for r in rows if r["speaker"] == s][:each]]

    train, enrol, trial, emotional = (split(*each) for each in SPLITS)
    speakers = sorted({row["speaker"] for row in enrol})
    for name in ("train-clean-360", "train_german"):
        lay_out(project, name, train)
    for name in ("libri_dev", "libri_test", "de_dev", "de_test"):
        lay_out(project, f"{name}_enrolls", enrol)
        lay_out(project, f"{name}_trials_mixed", trial, speakers)
    emotions = ["ang", "ang", "hap", "sad"]
    utt2emo = [f"{row['utterance']} {emotions[i % 4]}" for i, row in enumerate(emotional)]
    folds = [f"{speaker} {1 + i % 2}" for i, speaker in enumerate(speakers)]
    for name in ("IEMOCAP_dev", "IEMOCAP_test"):
        lay_out(project, name, emotional, utt2emo=utt2emo, spk2fold=folds)
    models = project.folder / "vpc" / "exp"
    stand_ins.save_wavlm_ecapa(models / "asv_ssl" / "embedding_model.ckpt", 32, 3)
    stand_ins.save_speechbrain_recogniser(models / "asr")
    stand_ins.save_emotion_folds(models / "ser", ["1", "2"])
    wavlm = stand_ins.save_wavlm(models / "wavlm", width=32)
    small = "encoders.tuned.train={epochs: 1, batch: 4, validation: 0.3, half_cycle: 2}"
    settings = [small, *(f"encoders.{name}.model={wavlm}" for name in ("published", "tuned"))]
    return {"data": project.folder / "vpc", "set": settings}


SPLITS = [("train", 3), ("enrol", 1), ("trial", 1), ("trial", 4)]


def test_vpc2026_runs_to_its_submission_files(project, challenge):
    project.write("protocol.yaml", "extends: vpc2026")
    results = project.run(**challenge)
    assert not results.failures
    summary = (project.out / "challenge" / "result_for_rank_mcadams").read_text()
    sections = {part.split()[1]: part.splitlines()[1:] for part in summary.split("\n\n")}
    assert list(sections) == ["SER", "ASV_eval", "ASR", "ASV_eval^anon"]
    # Each speaker has three classes, of which the model of their fold finds one.
    assert sections["SER"][1].split()[1:6] == ["IEMOCAP", "dev", "anon", "33.333", "66.667"]
    for name, attacker in (("ASV_eval", "asv-eval"), ("ASV_eval^anon", "asv-eval-anon")):
        eer = results.metrics.query(
            f"system == 'mcadams' and attacker == '{attacker}' and metric == 'unlink_eer'"
        ).value.iloc[0]
        assert sections[name][1].split()[1:] == [
            "libri",
            "dev",
            "mixed",
            "anon",
            "anon",
            f"{eer:.3f}",
        ]
    with zipfile.ZipFile(
        project.out / "challenge" / "result_for_submission_mcadams.zip"
    ) as archive:
        assert archive.read("exp/results_summary/result_for_rank_mcadams").decode() == summary
        assert len(archive.read("exp/asv_ssl/results_mcadams.csv").splitlines()) == 1 + 2 * 3
    assert "Emotion UAR" in results.text("markdown") and "IEMOCAP_test" in results.html()

    project.write("protocol.yaml", "extends: vpc2026-de")
    challenge["set"] += ["utility.wer.model=tiny"]
    assert "mcadams" in project.check(**challenge)
    project.write("protocol.yaml", "extends: vpc2026-en")
    challenge["set"] += ["utility.emotion.model=.", "data.train.kaldi=train_german"]
    for name in ("en_dev", "en_test", "emodata_dev", "emodata_test"):
        challenge["set"].append(f"data.eval.{name}=null")
    challenge["set"].append("data.eval.x={trial: {kaldi: IEMOCAP_dev}, trials: none}")
    assert 'pip install "vpbench[emotion2vec]"' in project.problems(**challenge)


def test_a_hub_classifier_must_know_the_classes(project, challenge):
    model = stand_ins.save_emotion_classifier(project.folder / "model")
    data = {"eval": {"small": None, "e": {"trial": {"kaldi": "IEMOCAP_dev"}, "trials": "none"}}}
    project.extend(data=data, utility={"e": {"use": "hub-emotion", "model": str(model)}})
    results = project.run(data=challenge["data"])
    assert figure(results, "original", "emotion_uar_chance") == pytest.approx(100 / 3)
    labels = challenge["data"] / "data" / "IEMOCAP_dev" / "utt2emo"
    labels.write_text(labels.read_text().replace("sad", "calm"))
    assert "and not calm" in project.problems(data=challenge["data"])
