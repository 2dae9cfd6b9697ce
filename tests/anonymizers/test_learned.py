"""Training a generator, and what becomes of its file."""

import gzip
import json
import shutil

import numpy as np
import pytest
import soundfile
import torch

import vpbench
from conftest import ROOT, Project, clip_of, demo_clips, figure, read_rows, training_in
from vpbench.arrays import load_state, read_about, save_state
from vpbench.plugins.functions import FunctionPurifier
from vpbench.training import checkpoint
from vpbench.training.steps import Schedule
from vpbench_anonymizers.batch_mean.method import BatchMean
from vpbench_anonymizers.v_cloak.method import VCloak
from vpbench_attackers.encoders.ge2e import GE2E
from vpbench_attackers.purifiers.filters import noise, quantize

TINY = {"blocks": 1, "hidden": 16, "chunk_seconds": 0.5}
ENCODERS = {
    "stem": {"use": "whisper-stats", "model": "tiny"},
    "sibling": {"use": "whisper-stats", "model": "tiny", "drop_quiet": 0},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    ours = {"use": "batch-mean", "encoder": "stem", "train": {"steps": 40, "batch": 6}, **TINY}
    project = Project(tmp_path_factory.mktemp("trained")).extend(
        encoders=ENCODERS,
        anonymizers={
            "ours": ours | {"purifiers": ["median", {"use": "noise", "snr": 40}]},
            "aimed": {"use": "mi-fgsm", "encoder": "stem", "steps": 1, "targeted": True},
        },
        attackers={name: {"use": "lazy-informed", "encoder": name} for name in ENCODERS},
        utility={"snr": "snr"},
    )
    return project, project.run(), project.out / "training" / "ours.safetensors"


def test_the_runner_trains_it_and_keeps_its_log_and_file(trained):
    project, results, file = trained
    assert not results.failures and 20 < figure(results, "ours", "snr") < 45
    losses = [float(row["loss"]) for row in read_rows(project.out / "training" / "ours.csv")]
    assert len(losses) == 40 and np.mean(losses[-10:]) < np.mean(losses[:10])
    assert read_about(file)["generator"].startswith('{"method": "batch-mean"')
    assert "blocks 1 in place of 6" in results.text("markdown")
    assert all(row["target"] for row in read_rows(project.out / "utterances/aimed/small.csv"))


def test_its_file_serves_another_protocol_which_knows_the_white_box(trained):
    project, results, file = trained
    again = project.run(
        only="again",
        set=[
            f"anonymizers.again={{use: batch-mean, weights: {file}}}",
            "encoders={stem: null, renamed: {use: whisper-stats, model: openai/whisper-tiny}}",
            "attackers.stem.encoder=renamed",
        ],
    )
    for metric, attacker in (("snr", ""), ("unlink_eer", "stem")):
        assert figure(again, "again", metric, attacker) == figure(results, "ours", metric, attacker)
    rows = read_rows(project.out / "tables" / "attacks.csv")
    assert {row["Attacker"]: row["Trained on"] for row in rows if row["System"] == "again"} == {
        "lazy": "original",
        "stem": "original (white box)",
        "sibling": "original (same backbone)",
    }
    assert file.is_file()  # the run replaced the one that had written it


def test_it_anonymizes_ones_own_recording(trained, speech, tmp_path):
    project, _, file = trained
    soundfile.write(tmp_path / "mine.wav", speech, 16000)
    setting = f"anonymizers.batch-mean.weights={file}"
    done = project.cli("anonymize", "batch-mean", tmp_path / "mine.wav", "o.wav", "--set", setting)
    assert done.returncode == 0, done.stderr
    assert 0.0005 < np.std(soundfile.read(project.folder / "o.wav")[0] - speech) < 0.002


def test_its_file_tells_which_speakers_it_has_met(trained, tmp_path):
    project, _, file = trained
    settings = [f"anonymizers.again={{use: batch-mean, weights: {file}}}", "utility=null"]
    settings += [
        "data.eval.small={enrol: {split: train, first: 1}, trial: {split: train, skip: 3}}"
    ]
    settings += ["attackers={stem: null, sibling: null}", "data.train=null"]
    text = project.run(only="again", set=settings, out=tmp_path).text("markdown")
    assert "trained on 16 of the evaluation speakers" in text and "purifiers in its" in text


def test_anonymizing_with_a_protocols_system_does_not_train_it_again(trained, speech, tmp_path):
    project = trained[0]
    soundfile.write(tmp_path / "mine.wav", speech, 16000)
    files = tmp_path / "mine.wav", tmp_path / "out.wav"
    vpbench.anonymize("ours", *files, protocol=project.protocol, cache=project.cache, device="cpu")
    assert len(list(project.cache.rglob("generator.safetensors"))) == 1


def test_what_cannot_work_is_refused_before_training(trained):
    project, _, file = trained
    problems = project.problems(
        set=[
            "anonymizers.a={use: batch-mean, encoder: [stem, spectrum]}",
            f"anonymizers.b={{use: batch-mean, weights: {file}, blocks: 2}}",
            "anonymizers.c={use: batch-mean, encoder: stem, purifiers: [restore]}",
            "anonymizers.d={use: batch-mean, encoder: stem, purifiers: [{use: noise, snrr: 1}]}",
            "anonymizers.e={use: gra, encoder: stem, targets: same-gender}",
        ]
    )
    for expected in (
        "a: the encoder 'spectrum' gives no gradients",
        "b: blocks is 2, but",
        "restore learns from a system's output",
        "unknown option 'snrr'",
        "`targets` has no effect",
    ):
        assert expected in problems


def test_a_file_of_another_shape_or_kind_is_refused(trained, tmp_path):
    file, other = trained[2], tmp_path / "other.safetensors"
    arrays, name = load_state(file), "blocks.0.branches.1.1.weight"

    def errors(arrays):
        save_state(other, arrays, **read_about(file))
        return BatchMean(weights=other).check(vpbench.Data())

    assert not errors(arrays)
    assert f"(4, 256) for {name}, not (16, 256)" in errors(arrays | {name: arrays[name][:4]})[0]
    assert "NaN" in errors(arrays | {name: arrays[name] * np.nan})[0]
    other.write_bytes(file.read_bytes()[:-9])
    for make, message in (
        (lambda: VCloak(weights=file), "holds a batch-mean generator, not a v-cloak one"),
        (lambda: BatchMean(weights=other), "not a whole safetensors file"),
        (lambda: BatchMean(weights=ROOT / "tests/formats/1/weights.safetensors"), "no generator"),
        (lambda: BatchMean(), "give `encoder`"),
    ):
        with pytest.raises(ValueError, match=message):
            make()


def test_a_v_cloak_file_knows_what_its_network_predicts(whisper_tiny, speech, tmp_path):
    small = {"width": 8, "recogniser": whisper_tiny, "layer": 0}
    trainer = VCloak(GE2E(), train=Schedule(steps=1, batch=2), predicts="perturbation", **small)
    trainer.fit(training := training_in(tmp_path / "fit", demo_clips("train")))
    file = training.folder / trainer.exports
    loaded = VCloak(weights=file)
    perturbation = loaded.anonymize(vpbench.Clip(audio=speech)) - speech
    assert 0 < perturbation.std() < 0.3 * speech.std()  # with no warm-up
    assert "predicts perturbation in place of audio" in loaded.variant
    with pytest.raises(ValueError, match="predicts is audio, but"):
        VCloak(weights=file, predicts="audio")

    def with_shape(shape):
        about = json.loads(read_about(file)["generator"]) | {"shape": shape}
        save_state(tmp_path / "other.safetensors", load_state(file), generator=json.dumps(about))
        return VCloak(weights=tmp_path / "other.safetensors")

    # Release 6c244b9 stored the width alone. Read as audio, these weights give nearly silence.
    assert with_shape({"width": 8}).anonymize(vpbench.Clip(audio=speech)).std() < 0.7 * speech.std()
    with pytest.raises(ValueError, match="the option 'depth', which this vpbench lacks"):
        with_shape({"width": 8, "depth": 3})
    with pytest.raises(ValueError, match="does not record its 'width'"):
        with_shape({"predicts": "audio"})


def test_a_v_cloak_file_knows_its_highpass(whisper_tiny, speech, tmp_path):
    small = {"width": 8, "recogniser": whisper_tiny, "layer": 0, "predicts": "perturbation"}
    shares = {}
    for highpass in (0, 120):
        trainer = VCloak(GE2E(), train=Schedule(steps=1, batch=2), highpass=highpass, **small)
        trainer.fit(training := training_in(tmp_path / str(highpass), demo_clips("train")))
        # Clipping to epsilon would bring low frequencies back.
        loaded = VCloak(weights=training.folder / trainer.exports, epsilon=1)
        perturbation = loaded.anonymize(vpbench.Clip(audio=speech)) - speech
        power = np.abs(np.fft.rfft(perturbation)) ** 2
        shares[highpass] = power[np.fft.rfftfreq(len(speech), 1 / 16000) < 80].sum() / power.sum()
    assert shares[120] < 0.002 and shares[0] > 0.1
    assert "highpass 120 in place of 0" in loaded.variant


@pytest.mark.parametrize("method", ["batch-mean", "v-cloak"])
def test_a_killed_training_ends_the_same(method, whisper_tiny, speech, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    shared = {"train": Schedule(steps=3, batch=2), "purifiers": [FunctionPurifier(noise, {})]}
    clips, shares, log = demo_clips("train"), [], []

    def fit(folder, progress=shares.append):
        anonymizer = (
            BatchMean(GE2E(), **shared, **TINY)
            if method == "batch-mean"
            else VCloak(GE2E(), **shared, width=8, recogniser=whisper_tiny, layer=0)
        )
        fields = {"progress": progress, "log": lambda **row: log.append(row)}
        anonymizer.fit(training := training_in(tmp_path / folder, clips, **fields))
        return type(anonymizer)(weights=training.folder / anonymizer.exports)

    def kill(share):
        raise KeyboardInterrupt

    whole = fit("whole")
    with pytest.raises(KeyboardInterrupt):
        fit("killed", kill)
    resumed = fit("killed")
    assert len(shares) == 3 + 2 and log[:3] == log[3:]
    ours, theirs = load_state(whole.weights), load_state(resumed.weights)
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)
    for audio in (0 * speech, speech[8000:9600], speech[:1], np.tile(speech, 4)):
        clip = clip_of(audio, tmp_path)
        output = whole.anonymize(clip)
        assert output.shape == audio.shape and np.abs(output - clip.audio).max() <= 0.1 + 1e-6


def test_v_cloak_checks_its_recogniser_only_if_it_trains(tmp_path):
    packed = ROOT / "tests/formats/1/v-cloak.safetensors.gz"
    (tmp_path / "weights").write_bytes(gzip.decompress(packed.read_bytes()))
    options = {"weights": tmp_path / "weights", "recogniser": tmp_path}
    assert not VCloak(**options).check(vpbench.Data())
    errors = VCloak(GE2E(), train=Schedule(), **options).check(vpbench.Data())
    assert errors == [f"{tmp_path} holds no config.json"]


def test_training_needs_two_speakers():
    utterances = [clip.utterance for clip in demo_clips("train")]
    assert not BatchMean(GE2E()).check(vpbench.Data(fit=utterances))
    assert "two speakers" in BatchMean(GE2E()).check(vpbench.Data(fit=utterances[:2]))[0]


def test_training_goes_on_from_weights(trained, tmp_path):
    start = shutil.copy(trained[2], tmp_path)
    anonymizer = BatchMean(GE2E(), tmp_path / start, Schedule(steps=1, batch=2, rate=1e-6))
    anonymizer.fit(training := training_in(tmp_path, demo_clips("train")))
    before, after = load_state(start), load_state(training.folder / anonymizer.exports)
    name = "blocks.0.branches.1.1.weight"
    assert 0 < np.abs(before[name] - after[name]).max() < 1e-3


def test_a_purifier_gives_its_values_and_passes_gradients_straight_through(speech):
    audio = torch.tensor(speech[None], requires_grad=True)
    purified = FunctionPurifier(quantize, {}).purify_tensor(audio, np.random.default_rng(0))
    purified.sum().backward()
    assert np.array_equal(purified[0].detach(), quantize(speech)) and (audio.grad == 1).all()


def test_each_seed_of_a_sweep_trains_another_generator(project):
    ours = {"use": "batch-mean", "encoder": "stem", "train": {"steps": 2, "batch": 2}, **TINY}
    systems = {"plain": ours, "swept": ours | {"seed": {"sweep": [0, 1, 2]}}}
    assert not project.extend(encoders=ENCODERS, anonymizers=systems).run().failures
    files = sorted((project.out / "training").glob("*.safetensors"))
    weights = [file.read_bytes()[-4000:] for file in files]
    assert len(files) == 4 and len(set(weights)) == 3 and weights[0] == weights[1]
