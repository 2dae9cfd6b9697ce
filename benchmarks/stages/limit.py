"""How far the three costliest kinds of work are from what one core can do.

The limit is the speed of a large product of float32 matrices. Only the operations of products and
convolutions are counted, while the time is that of everything.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from measure import alternate, self_timed
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from stages import Bench, Row, peaks
from vpbench import SAMPLE_RATE, Audio, Clip, Hub
from vpbench.metrics.utility.wer import WER
from vpbench.models.frames import FILES
from vpbench_anonymizers.conversion.content import Content
from vpbench_attackers.encoders.ecapa import ECAPA

Work = Callable[[], object]


def products() -> Work:
    matrix = torch.randn(2048, 2048)
    return lambda: [matrix @ matrix for _ in range(10)]


def training(speech: Sequence[Audio]) -> Work:
    network = ECAPA("vpc2024").network()
    batch = torch.cat(list(map(torch.from_numpy, speech))).unfold(0, 3 * SAMPLE_RATE, SAMPLE_RATE)
    return lambda: network(batch[:32]).square().sum().backward()


def analysis(speech: Sequence[Audio], model: Path) -> Work:
    content = Content(model, (2, 4))
    return lambda: list(map(content.features, speech))


def recognition(speech: Sequence[Audio], model: Path) -> Work:
    return partial(WER(model).transcribe, speech)


def product_flops(total: torch.Size, left: torch.Size, right: torch.Size, **_: object) -> int:
    """The operations of a product that is added in place, which torch's counter leaves out."""
    return 2 * left.numel() * right[1]


def seconds_for_a_gigaflop(prepare: Callable[[], Work]) -> tuple[float, None]:
    work = prepare()
    work()  # what happens only once, such as loading a model, is neither counted nor timed
    counter = FlopCounterMode(display=False, custom_mapping={torch.ops.aten.addmm_: product_flops})
    with counter, sdpa_kernel(SDPBackend.MATH):
        work()
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) / (counter.get_total_flops() / 1e9), None


def rows(bench: Bench) -> Iterator[Row]:
    speech = [Clip(utterance).audio for utterance in bench.utterances("train", every=80)]
    wav2vec2, whisper = (
        Hub(FILES).download(name, bench.folder)
        for name in ("facebook/wav2vec2-base-960h", "openai/whisper-tiny")
    )
    kinds = {
        "ECAPA, forward and backward": partial(training, speech),
        "wav2vec 2.0 for the converters": partial(analysis, speech, wav2vec2),
        "Whisper tiny": partial(recognition, speech, whisper),
    }
    sides = [self_timed(seconds_for_a_gigaflop, kind) for kind in (products, *kinds.values())]
    limit, *costs = alternate(bench.rounds, *sides)
    for name, cost in zip(kinds, costs, strict=True):
        yield Row(
            f"{name}, on one core",
            f"{1 / cost.seconds:.0f} GFLOPS",
            f"matrix products: {1 / limit.seconds:.0f}",
            f"{limit.seconds / cost.seconds:.0%} of the limit",
            peaks(cost),
        )
