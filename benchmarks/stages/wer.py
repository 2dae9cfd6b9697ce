"""A whole run that measures only WER, beside a script that loops over `whisper.transcribe`.

faster-whisper, with 8-bit integers, is a second peer if it is installed. All times include
start-up. All sides decode greedily, in English and without timestamps.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import soundfile
from measure import alternate, call

import vpbench
from stages import Bench, Row, faster, peaks
from vpbench.engine.pool import cores

MODEL = "openai/whisper-tiny"
OPTIONS = {"temperature": 0, "language": "en", "without_timestamps": True}


def transcribe_each(model: Path, utterances: Sequence[vpbench.Utterance], device: str) -> float:
    from vpbench.models.whisper import load_whisper

    network, heard = load_whisper(model).to(device), []
    for utterance in utterances:
        audio, _ = soundfile.read(utterance.path, dtype="float32")
        heard.append(network.transcribe(audio, fp16=device != "cpu", **OPTIONS)["text"])
    return word_error_rate(utterances, heard)


def transcribe_faster(model: Path, utterances: Sequence[vpbench.Utterance], device: str) -> float:
    from faster_whisper import WhisperModel

    network = WhisperModel(str(model), device, compute_type="int8", cpu_threads=cores())
    heard = []
    for utterance in utterances:
        audio, _ = soundfile.read(utterance.path, dtype="float32")
        segments, _ = network.transcribe(audio, beam_size=1, **OPTIONS)
        heard.append("".join(segment.text for segment in segments))
    return word_error_rate(utterances, heard)


def word_error_rate(utterances: Sequence[vpbench.Utterance], heard: Sequence[str]) -> float:
    import jiwer
    from whisper.normalizers import EnglishTextNormalizer

    normalise = EnglishTextNormalizer()
    said = [normalise(utterance.text) for utterance in utterances]
    return 100 * jiwer.wer(said, list(map(normalise, heard)))


def converted(model: Path, folder: Path) -> Path:
    """The model in the format of CTranslate2, on which faster-whisper runs."""
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(str(model), copy_files=["tokenizer.json"]).convert(str(folder))
    return folder


def rows(bench: Bench) -> Iterator[Row]:
    model = vpbench.Hub(("*.json", "model.safetensors")).download(MODEL, bench.folder)
    utterances = bench.utterances("trial")
    protocol = bench.protocol(
        "wer",
        extends="libri-mini",
        data={"train": None, "targets": None},
        utility={"pesq": None, "wer": {"model": MODEL}},
        **dict.fromkeys(("suite", "encoders", "anonymizers", "attackers")),
    )
    timed = partial(call, threads=cores())
    peers = {
        "`whisper.transcribe`": partial(timed, transcribe_each, model, utterances, bench.device)
    }
    if find_spec("faster_whisper"):
        folder = converted(model, bench.folder / "converted")
        peers["faster-whisper"] = partial(
            timed, transcribe_faster, folder, utterances, bench.device
        )
    run = partial(bench.cold_run, protocol, bench.device)
    ours, *others = alternate(bench.rounds, run, *peers.values())
    wer = vpbench.load_results(ours.answer / "run").leaderboard["wer"].item()
    for peer, theirs in zip(peers, others, strict=True):
        yield Row(
            f"WER of {len(utterances)} utterances, Whisper tiny",
            f"{ours.seconds:.0f} s",
            f"{peer}: {theirs.seconds:.0f} s",
            faster(ours, theirs),
            peaks(ours, theirs),
            f"WER {wer:.2f} / {theirs.answer:.2f}",
            abs(wer - theirs.answer) <= 0.3,
        )
