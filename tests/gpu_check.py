"""`make gpu-check`: tries the built-ins on a GPU, times the main stages, and writes one file.

It needs no network and no data: the speech is the demo's, and pretrained models are replaced by
random ones. With no GPU it takes the same steps at a small size, on the CPU. The exit status is 1
if a step fails or a result differs.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import numpy as np
import soundfile
import torch
from transformers import WhisperConfig, WhisperForConditionalGeneration

import test_builtin_revisions as revisions
import vpbench
from conftest import ROOT, demo_clips
from test_pretend_gpu import KEYS
from vpbench.metrics.utility.wer import WER
from vpbench.pipeline.tasks.resolved_plugin import prepare_torch
from vpbench.plugins.contracts import Plugin
from vpbench_attackers.encoders import ge2e
from vpbench_attackers.encoders.ecapa import ECAPA
from vpbench_attackers.encoders.whisper_stats import WhisperStats

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
#: How far an output may lie from the CPU's, as a share of its norm.
TOLERANCE = 0.02
#: These follow signs of gradients, nearest neighbours or a random model's words, and so must only
#: be finite.
CHAOTIC = {"gra", "mi-fgsm", "knn-vc", "private-knn-vc", "asr-bn", "wer"}


@contextmanager
def on(device):
    Plugin.device = vpbench.Analysis.device = device
    try:
        yield
    finally:
        Plugin.device = vpbench.Analysis.device = "cpu"


def save_whisper(folder):
    """Whisper tiny's layout, with random weights."""
    config = WhisperConfig(encoder_attention_heads=6, decoder_attention_heads=6)
    WhisperForConditionalGeneration(config).save_pretrained(folder)
    return folder


def compare(key, inputs, whisper, folder):
    """Fits a built-in on the device, and applies what it learned there and on the CPU."""
    kind, name = key.split("/")
    output_of, built_in, gaps = revisions.KINDS[kind][0], revisions.BUILT_INS[key], []
    if name == "mos" and find_spec("distillmos") is None:
        return {"passed": None, "skipped": "it needs the extra `mos`"}
    folder.mkdir(parents=True)
    settings = revisions.settings_of(name, inputs, whisper, folder)
    if name == "ge2e":
        torch.save({"model_state": ge2e.Network().state_dict()}, folder / "random.pt")
        settings = {"random": {"weights": folder / "random.pt"}}
    for label, options in settings.items():
        with on(DEVICE):
            plugin = revisions.fitted(partial(built_in, **options), inputs, folder / label)
            there = output_of(plugin, inputs)
        plugin = built_in(**options)
        if plugin.learns:
            plugin.load(folder / label / "state")
        for part, value in output_of(plugin, inputs).items():
            ours, theirs = revisions.summary(there[part]), revisions.summary(value)
            assert isinstance(ours, str) or np.isfinite(ours["values"]).all(), part
            gaps.append(float(revisions.distance(ours, theirs)))
    return {"distance": max(gaps), "passed": name in CHAOTIC or max(gaps) <= TOLERANCE}


def long_clips(folder):
    """The demo's training speech, with each utterance repeated to 6 s."""
    clips = []
    for clip in demo_clips("train"):
        own, file = clip.utterance, folder / f"{clip.utterance.id}.flac"
        soundfile.write(file, np.resize(clip.audio, 6 * 16000), 16000)
        clips.append(vpbench.Clip(vpbench.Utterance(own.id, own.speaker, file, seconds=6.0)))
    return clips


def train(side, clips):
    """An epoch of the challenge's ECAPA-TDNN, by our loop or by SpeechBrain's."""
    sys.path.insert(0, str(ROOT / "benchmarks"))
    from stages import ecapa

    batch, clips = (256, clips * 40) if DEVICE == "cuda" else (4, clips[::32] + clips[1::32])
    encoder = ECAPA("vpc2024", train=vpbench.Recipe(epochs=1, batch=batch))
    seconds, loss = getattr(ecapa, f"{side}_epoch")(encoder, clips, DEVICE)
    speed = batch * encoder.recipe.chunk_seconds / seconds
    return {"audio_seconds_a_second": speed, "loss": loss, "passed": bool(np.isfinite(loss))}


def apply(work, clips):
    audio = [clip.audio for clip in (clips if DEVICE == "cuda" else clips[:2])]
    with on(DEVICE):
        work(audio[:1])  # loads the model
        start = time.perf_counter()
        work(audio)
    return {"audio_seconds_a_second": 6 * len(audio) / (time.perf_counter() - start)}


def step(work):
    """Returns what `work` found, or its error, with its time and how busy the GPU was."""
    samples, ended = [], threading.Event()
    query = ["nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]

    def watch():
        while DEVICE == "cuda" and not ended.wait(0.5):
            samples.append(int(subprocess.check_output(query).split()[0]))

    threading.Thread(target=watch, daemon=True).start()
    prepare_torch(torch.get_num_threads())
    start = time.perf_counter()
    try:
        found = {"passed": True} | work()
    except Exception:
        found = {"passed": False, "error": traceback.format_exc()}
    ended.set()
    busy = fmean(samples) if samples else None
    return found | {"seconds": round(time.perf_counter() - start, 1), "gpu_busy_percent": busy}


def main(file, folder):
    torch.manual_seed(0)
    whisper, clips = save_whisper(folder / "whisper"), long_clips(folder)
    inputs, encoder = revisions.Speech(folder), WhisperStats(whisper)
    steps = {
        "ECAPA training": partial(train, "our", clips),
        "ECAPA training by SpeechBrain": partial(train, "their", clips),
        "embedding": partial(apply, lambda audio: list(map(encoder.features, audio)), clips),
        "recognition, to the most tokens": partial(apply, WER(whisper).transcribe, clips),
    }
    steps |= {key: partial(compare, key, inputs, whisper, folder / key) for key in sorted(KEYS)}
    name = torch.cuda.get_device_name() if DEVICE == "cuda" else "cpu"
    report = {"device": name, "torch": torch.__version__, "steps": {}}
    for label, work in steps.items():
        report["steps"][label] = found = step(work)
        print(label, found, flush=True)
        file.write_text(json.dumps(report, indent=1))  # after each, in case time runs out
    return all(found["passed"] is not False for found in report["steps"].values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(Path(sys.argv[1]), Path(temporary)))
