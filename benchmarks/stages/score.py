"""`vpbench score` on Gaussian scores, whose EER is known. No peer gives all of its metrics."""

import json
from collections.abc import Iterator
from functools import partial
from statistics import NormalDist

import numpy as np
from measure import alternate, vpbench

from stages import Bench, Row, peaks

SPEAKERS, UTTERANCES, APART = 40, 100_000, 2.0


def rows(bench: Bench) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    labelled, bare, trials = (bench.folder / name for name in ("labelled", "scores", "trials"))
    with labelled.open("w") as both, bare.open("w") as scores, trials.open("w") as labels:
        for speaker in range(SPEAKERS):
            for i, noise in enumerate(rng.normal(size=UTTERANCES).tolist()):
                own = i % SPEAKERS == speaker
                pair = f"{1000 + speaker} {1000 + i % SPEAKERS}-{i // 100:06}-{i % 100:04}"
                score = f"{noise + APART if own else noise:.8f}"
                label = "target" if own else "nontarget"
                both.write(f"{pair} {score} {label}\n")
                scores.write(f"{pair} {score}\n")
                labels.write(f"{pair} {label}\n")
    forms: dict[str, list[object]] = {
        "": [labelled],
        ", with a list of trials": [bare, "--trials", trials],
    }
    sides = (partial(vpbench, bench.folder, "score", "--json", *form) for form in forms.values())
    true = 100 * NormalDist().cdf(-APART / 2)
    for form, cost in zip(forms, alternate(bench.rounds, *sides), strict=True):
        found = json.loads(cost.answer)
        yield Row(
            f"`score`, {SPEAKERS * UTTERANCES:,} trials{form}",
            f"{cost.seconds:.1f} s",
            peak=peaks(cost),
            answer=f"EER {found['eer']:.2f}, in theory {true:.2f}",
            agrees=abs(found["eer"] - true) < 0.3 and not found["missing"],
        )
