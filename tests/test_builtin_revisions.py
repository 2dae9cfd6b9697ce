"""Each built-in plugin still gives the output that was stored with its `revision`.

Runs are ranked together when their plugins have the same revisions, so a plugin whose results
change must raise its revision. Then store its new output:

    VPBENCH_STORE_OUTPUTS=1 pytest tests/test_builtin_revisions.py -k NAME

That never replaces the output of a revision that is already stored. For the plugins of release
6c244b9, the outputs of revision 1 were made by that release.
"""

import json
import os
import sys
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import spectrogram

import stand_ins
import vpbench
from conftest import demo_clips, training_in
from vpbench.plugins import functions
from vpbench.plugins.options import CommandLine
from vpbench.training.steps import Schedule

STORED = Path(__file__).with_name("builtin_revisions.json")
#: Loaded while tests are collected, so that conftest.py can hide SpeechBrain's lazy modules.
BUILT_INS = {
    f"{point.group.removeprefix('vpbench.')}/{point.name}": point.load()
    for point in distribution("vpbench").entry_points
    if point.group.startswith("vpbench.") and point.name != "emotion2vec"  # which has never run
}
SUMMARY_SIZE = 8

#: How far an output may lie from the stored one, as a share of its norm.
TOLERANCE = 1e-3
#: For those that magnify the last bits, in which processors differ.
WIDER_TOLERANCES = {
    "anonymizers/gra": 0.02,  # takes the signs of gradients
    "anonymizers/mi-fgsm": 0.02,
    "anonymizers/private-knn-vc": 0.05,  # trains on principal components, and picks neighbours
    "anonymizers/v-cloak": 0.005,  # Adam's first steps are nearly the signs of gradients
    "encoders/inversion": 0.01,
    "encoders/ssl": 0.01,  # standardises features that hardly vary
    "encoders/wavlm-ecapa": 0.01,
    "encoders/whisper-stats": 0.01,
    "purifiers/aac": 0.01,  # allocates bits by thresholds
    "purifiers/mp3": 0.01,
    "purifiers/opus": 0.01,
}

#: Their waveform hangs on the last bits of a pitch or of a bit allocation. Their spectrum does not.
COMPARED_BY_SPECTRUM = {"asr-bn", "knn-vc", "private-knn-vc", "aac", "mp3", "opus"}

REVERSE = """\
import sys, pathlib, soundfile
for file in pathlib.Path(sys.argv[1]).iterdir():
    audio, rate = soundfile.read(file)
    soundfile.write(pathlib.Path(sys.argv[2], file.name), audio[::-1], rate)
"""


class Spectrum(vpbench.Encoder):
    """The encoder for plugins that need one, so that no built-in's output hangs on another's."""

    def embed_tensor(self, audio):
        frames = audio.unfold(1, 64, 32) * torch.hann_window(64, device=audio.device)
        power = torch.view_as_real(torch.fft.rfft(frames)).square().sum(dim=-1)
        levels = (power + 1e-3).log().mean(dim=1)
        return levels - levels.mean(dim=1, keepdim=True)

    def features(self, audio):
        return self.embed_tensor(torch.from_numpy(audio)[None].to(self.device))[0].cpu().numpy()


class Hiss(vpbench.Purifier):
    """The purifier for anonymizers that train with one."""

    def purify(self, audio, rng):
        return audio + rng.normal(0, 0.01, len(audio))


@dataclass
class Speech:
    """The fixed input: a few clips of the demo, as WAV files in `folder`."""

    folder: Path

    def write(self, name, speaker, audio, text=None):
        file = self.folder / f"{name}.wav"
        soundfile.write(file, audio, 16000, "FLOAT")
        labels = {"emotion": ("sad", "happy")[int(name[-1]) % 2], "fold": "1"}
        seconds = len(audio) / 16000
        return vpbench.Utterance(name, speaker, file, text=text, seconds=seconds, labels=labels)

    def take(self, split, speakers, each, seconds):
        by_speaker = {}
        for clip in demo_clips(split):
            by_speaker.setdefault(clip.utterance.speaker, []).append(clip)
        utterances = []
        for speaker in sorted(by_speaker)[:speakers]:
            for clip in by_speaker[speaker][:each]:
                audio = clip.audio[: seconds * 16000]
                utterances.append(
                    self.write(clip.utterance.id, speaker, audio, clip.utterance.text)
                )
        return utterances

    def with_noise(self, utterance):
        audio = vpbench.Clip(utterance).audio
        noisy = audio + np.random.default_rng(0).normal(0, 0.01, len(audio))
        return self.write(f"noisy-{utterance.id}", utterance.speaker, noisy, utterance.text)

    @cached_property
    def train(self):
        return self.take("train", speakers=4, each=5, seconds=1)

    @cached_property
    def trial(self):
        return self.take("trial", speakers=3, each=3, seconds=2)

    @cached_property
    def targets(self):
        clips = [vpbench.Clip(u) for u in self.take("target", speakers=2, each=2, seconds=2)]
        return [
            vpbench.Target(own[0].utterance.speaker, None, own) for own in (clips[:2], clips[2:])
        ]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return Speech(tmp_path_factory.mktemp("speech"))


def settings_of(name, inputs, whisper, folder):
    """The options to run a plugin with, by a label for each way in which it can work."""
    encoder = {"encoder": Spectrum()}
    steps = Schedule(steps=3, batch=4)
    recipe = vpbench.Recipe(epochs=2, batch=8, chunk_seconds=0.5, validation=0.2)
    match name:
        case "mi-fgsm" | "gra":
            options = encoder | {"steps": 3} | ({"neighbours": 2} if name == "gra" else {})
            return {
                "waveform": options,
                "targeted": options | {"targeted": True, "domain": "magnitude"},
            }
        case "batch-mean":
            options = encoder | {"train": steps, "blocks": 1, "hidden": 16, "chunk_seconds": 0.5}
            extras = {"pseudo_speakers": 3, "purifiers": [Hiss()]}
            return {"published": options, "extended": options | extras}
        case "v-cloak":
            options = {"train": Schedule(steps=2, batch=2), "width": 8, "recogniser": whisper}
            return {"small": encoder | options | {"layer": 0}}
        case "knn-vc" | "private-knn-vc":
            options = {"units": 6, "clusters": 2} if name == "private-knn-vc" else {}
            vocoder = stand_ins.save_hifigan(folder / "vocoder.pt")
            published = {"model": stand_ins.save_wavlm(folder), "layers": (1,), "vocoder": vocoder}
            return {
                "world": options | {"model": whisper, "layers": (1,)},
                "hifigan": options | published,
            }
        case "asr-bn":
            return {"small": {"model": whisper, "layers": (1,), "width": 16, "train": steps}}
        case "asr-bn-published":
            model = stand_ins.SAToolkitModel([target.speaker for target in inputs.targets])
            torch.jit.script(model).save(folder / "final.jit")
            return {"stand-in": {"weights": folder / "final.jit"}}
        case "precomputed":
            audio = vpbench.Clip(inputs.trial[1]).audio
            soundfile.write(folder / f"{inputs.trial[0].id}.flac", audio, 22050)
            return {"resampled": {"folder": folder}}
        case "command":
            words = (sys.executable, "-c", REVERSE, "{input}", "{output}")
            return {"reverse": {"args": CommandLine(words, folder)}}
        case "ecapa":
            return {"small": {"width": 16, "train": recipe}}
        case "ssl":
            return {"small": {"model": whisper, "layers": (0, 1), "width": 16, "train": recipe}}
        case "inversion":
            return {"small": {"model": whisper, "teacher": whisper, "layers": (0,), "axes": 8}}
        case "onnx":
            return {"stand-in": {"model": stand_ins.save_onnx(folder / "model.onnx")}}
        case "speechbrain":
            options = {"model": stand_ins.save_speechbrain(folder)}
            return {"frozen": options, "tuned": options | {"train": recipe}}
        case "whisper-stats" | "wer":
            return {"tiny": {"model": whisper}}
        case "ctc-wer":
            return {"stand-in": {"model": stand_ins.save_ctc_recogniser(folder)}}
        case "speechbrain-wer":
            return {"stand-in": {"model": stand_ins.save_speechbrain_recogniser(folder)}}
        case "wavlm-ecapa":
            model = stand_ins.save_wavlm(folder, width=32)
            options = {
                "model": model,
                "checkpoint": stand_ins.save_wavlm_ecapa(folder / "e", 32, 3),
            }
            return {"frozen": options, "tuned": options | {"train": recipe}}
        case "emotion":
            return {"tiny": {"model": whisper, "layers": (1,)}}
        case "hub-emotion":
            return {"stand-in": {"model": stand_ins.save_emotion_classifier(folder)}}
        case "fold-emotion":
            return {"stand-in": {"models": stand_ins.save_emotion_folds(folder, ["1"])}}
        case "probe":
            return {"default": encoder | {"label": "emotion"}}
        case "lazy-informed":
            return {"cosine": encoder, "normalised": encoder | {"whiten": 0.5, "snorm": 5}}
        case "semi-informed" | "gvd":
            return {"default": encoder}
        case "target-classifier" | "grl":
            train = vpbench.Recipe(epochs=10, batch=8, rate=0.02, validation=0.2)
            options = encoder | {"train": train}
            if name == "target-classifier":
                return {"small": options}
            return {"small": options, "strong": options | {"start_epoch": 1, "weight": 10.0}}
        case "restore":
            return {"small": {"steps": 3, "width": 16}}
    return {"default": {}}


def fitted(make, inputs, folder):
    """A new plugin, which has loaded what another one learned, as in a run."""
    plugin = make()
    if getattr(plugin, "learns", False):
        originals = [vpbench.Clip(utterance, "train") for utterance in inputs.train]
        clips = []
        for i, utterance in enumerate(inputs.train):
            noisy = inputs.with_noise(utterance).path
            clips.append(vpbench.Clip(utterance, "train", inputs.targets[i % 2], noisy))
        training = training_in(folder, clips, targets=inputs.targets, originals=originals)
        torch.manual_seed(0)
        make().fit(training)
        plugin.load(training.folder)
    return plugin


def anonymizer_output(plugin, inputs):
    clip = vpbench.Clip(inputs.trial[0], target=inputs.targets[1] if plugin.converts else None)
    (audio,) = plugin.anonymize_batch([clip])
    if len(audio) == len(clip.audio) and np.std(audio - clip.audio) < 0.3 * np.std(audio):
        return {"perturbation": audio - clip.audio}  # or the speech would hide a change in it
    return {"audio": audio}


def attacker_output(plugin, inputs):
    if isinstance(plugin, vpbench.Fusion):
        is_target = np.arange(60) % 3 == 0
        scores = np.random.default_rng(0).normal(size=(60, 3)) + np.outer(is_target, [2, 1, -1])
        return {"scores": plugin.combine(scores[:20], scores[20:], is_target[20:])}
    embeddings = np.stack([plugin.embed(vpbench.Clip(utterance)) for utterance in inputs.trial])
    enrolments = [embeddings[start : start + 2] for start in (0, 3, 6)]
    pairs = np.array(list(np.ndindex(3, 3)))
    return {"scores": plugin.score(enrolments, embeddings[2::3], pairs)}


def encoder_output(plugin, inputs):
    return {
        "embeddings": [plugin.embed(vpbench.Clip(utterance)) for utterance in inputs.trial[::4]]
    }


def purifier_output(plugin, inputs):
    audio = vpbench.Clip(inputs.with_noise(inputs.trial[0])).audio
    return {"audio": plugin.purify(audio, np.random.default_rng(0))}


def metric_output(plugin, inputs):
    summarises = type(plugin).summarise is not vpbench.UtilityMetric.summarise
    together = type(plugin).measure_together is not vpbench.UtilityMetric.measure_together
    utterances = inputs.trial if summarises or together else inputs.trial[:1]
    clips = [vpbench.Clip(inputs.with_noise(utterance)) for utterance in utterances]
    rows = plugin.measure_batch(clips, [vpbench.Clip(utterance) for utterance in utterances])
    if not (summarises or together):
        return rows[0]
    arrays = {key: np.stack([row[key] for row in rows]) for key in rows[0]}
    if together:
        return {"all": str(plugin.measure_together(utterances, arrays))}
    return plugin.summarise(utterances, arrays)


def attribute_output(plugin, inputs):
    return plugin.predict(vpbench.Clip(inputs.trial[0]))


#: For each kind of plugin: how to get its output, and what makes a plugin of a plain function.
KINDS = {
    "anonymizers": (anonymizer_output, functions.FunctionAnonymizer),
    "attackers": (attacker_output, None),
    "attributes": (attribute_output, None),
    "encoders": (encoder_output, functions.FunctionEncoder),
    "purifiers": (purifier_output, functions.FunctionPurifier),
    "utility": (metric_output, functions.FunctionMetric),
}


def summary(value):
    """Text as it is, and numbers as their count and at most SUMMARY_SIZE values.

    Those of a longer array are random projections, which roughly keep the distances between arrays.
    """
    if isinstance(value, str | vpbench.Prediction):
        return str(value)
    if isinstance(value, vpbench.Ratio):
        value = astuple(value)
    values = np.ravel(value).astype(float)
    count = len(values)
    if count > SUMMARY_SIZE:
        values = np.random.default_rng(1).normal(size=(SUMMARY_SIZE, count)) @ values / count**0.5
    return {"count": count, "values": [float(f"{each:.6g}") for each in values]}


def band_amplitudes(audio):
    """The amplitude of 33 bands in each eighth of the audio."""
    power = spectrogram(audio, nperseg=64, noverlap=48)[2]
    return np.sqrt([part.mean(axis=1) for part in np.array_split(power, 8, axis=1)])


def outputs_of(key, inputs, whisper, folder):
    kind, name = key.split("/")
    output_of, wrapper = KINDS[kind]
    built_in = BUILT_INS[key]
    outputs = {}
    for label, options in settings_of(name, inputs, whisper, folder).items():
        if isinstance(built_in, type):
            make = partial(built_in, **options)
        else:
            make = partial(wrapper, built_in, options)
        for part, value in output_of(fitted(make, inputs, folder / label), inputs).items():
            if name in COMPARED_BY_SPECTRUM:
                outputs[f"{label} samples"] = str(len(value))
                value = band_amplitudes(value)
            outputs[f"{label} {part}"] = summary(value)
    return outputs


def distance(new, old):
    """How far two summaries lie apart, as a share of the norm of the old one."""
    if new == old:
        return 0.0
    if not (isinstance(new, dict) and isinstance(old, dict) and new["count"] == old["count"]):
        return np.inf
    gap = np.linalg.norm(np.subtract(new["values"], old["values"]))
    return gap / max(np.linalg.norm(old["values"]), 1e-12)


def guard(key, revision, outputs, stored):
    """Fails unless `stored`, the plugin's entry in the file, has this revision and output."""
    command = f"VPBENCH_STORE_OUTPUTS=1 pytest tests/test_builtin_revisions.py -k {key}"
    assert revision is not None, (
        f"{key} declares no revision. Set `revision = 1` on its class, or put "
        f"`@vpbench.with_revision(1)` on its function. Then run: {command}"
    )
    assert stored and stored["revision"] == revision, (
        f"{key} has no stored output for revision {revision}. To store it, run: {command}"
    )
    for part in sorted({*outputs, *stored["outputs"]}):
        gap = distance(outputs.get(part), stored["outputs"].get(part))
        assert gap <= WIDER_TOLERANCES.get(key, TOLERANCE), (
            f"{key} gives another output ({part}: off by {gap:.2%}) under the same revision. If "
            f"that is meant, raise its revision to {revision + 1}, and run: {command}"
        )


def store(key, revision, outputs):
    """Adds the output of a new plugin or a raised revision. Each plugin gets one line."""
    stored = json.loads(STORED.read_text())
    if key in stored and revision <= stored[key]["revision"]:
        return
    stored[key] = {"revision": revision, "outputs": outputs}
    lines = [f"{json.dumps(name)}: {json.dumps(stored[name])}" for name in sorted(stored)]
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@pytest.mark.parametrize("key", sorted(BUILT_INS))
def test_a_built_in_gives_the_output_of_its_revision(key, inputs, whisper_tiny, tmp_path):
    revision = vars(BUILT_INS[key]).get("revision")
    outputs = outputs_of(key, inputs, whisper_tiny, tmp_path)
    if os.environ.get("VPBENCH_STORE_OUTPUTS") and revision is not None:
        store(key, revision, outputs)
    guard(key, revision, outputs, json.loads(STORED.read_text()).get(key))


def test_every_stored_output_is_of_a_built_in():
    assert set(json.loads(STORED.read_text())) <= set(BUILT_INS)


@pytest.mark.parametrize(
    ("revision", "output", "message"),
    [
        (None, np.ones(99), "declares no revision"),
        (2, np.ones(99), "no stored output for revision 2"),
        (1, np.full(99, 1.01), "raise its revision to 2"),
        (1, np.full(99, np.nan), "raise its revision to 2"),
        (1, np.ones(98), "raise its revision to 2"),
    ],
)
def test_the_guard_says_what_to_do(revision, output, message):
    stored = {"revision": 1, "outputs": {"audio": summary(np.ones(99))}}
    with pytest.raises(AssertionError, match=f"{message}.*VPBENCH_STORE_OUTPUTS=1"):
        guard("purifiers/new", revision, {"audio": summary(output)}, stored)
