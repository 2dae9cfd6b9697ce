"""A whole run that measures only WER, beside a script that loops over `whisper.transcribe`.

Both times include start-up. Both sides decode greedily, in English and without timestamps.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import alternate, call

import vpbench
from stages import Bench, Row, faster, peaks
from vpbench.engine.pool import cores

MODEL = "openai/whisper-tiny"


def transcribe_each(model: Path, utterances: Sequence[vpbench.Utterance], device: str) -> float:
    import jiwer
    import soundfile
    from whisper.normalizers import EnglishTextNormalizer

    from vpbench.models.whisper import load_whisper

    network, normalise = load_whisper(model).to(device), EnglishTextNormalizer()
    options = {"temperature": 0, "language": "en", "without_timestamps": True}
    audio = (soundfile.read(utterance.path, dtype="float32")[0] for utterance in utterances)
    heard = [network.transcribe(each, fp16=device != "cpu", **options)["text"] for each in audio]
    said = [utterance.text for utterance in utterances]
    return 100 * jiwer.wer(list(map(normalise, said)), list(map(normalise, heard)))


def rows(bench: Bench) -> Iterator[Row]:
    model = vpbench.Hub(("config.json", "model.safetensors")).download(MODEL, bench.folder)
    utterances = bench.utterances("trial")
    protocol = bench.protocol(
        "wer",
        extends="libri-mini",
        data={"train": None, "targets": None},
        utility={"pesq": None, "wer": {"model": MODEL}},
        **dict.fromkeys(("encoders", "anonymizers", "attackers")),
    )
    ours, theirs = alternate(
        bench.rounds,
        lambda: bench.cold_run(protocol, bench.device),
        lambda: call(transcribe_each, model, utterances, bench.device, threads=cores()),
    )
    wer = vpbench.load_results(ours.answer / "run").leaderboard["wer"].item()
    yield Row(
        f"WER of {len(utterances)} utterances, Whisper tiny",
        f"{ours.seconds:.0f} s",
        f"`whisper.transcribe`: {theirs.seconds:.0f} s",
        faster(ours, theirs),
        peaks(ours, theirs),
        f"WER {wer:.2f} / {theirs.answer:.2f}",
        abs(wer - theirs.answer) <= 0.3,
    )
