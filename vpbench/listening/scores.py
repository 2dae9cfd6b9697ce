"""The similarity mean opinion score (SMOS) of each system, with its interval, as a table."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from vpbench.arrays import Array
from vpbench.csvfile import csv_text
from vpbench.listening.design import Key
from vpbench.report.tables.table import Note, Table
from vpbench.report.tables.wording import brackets, number

#: With fewer listeners, or fewer speakers, a score gets no interval.
FEWEST = 3
ANCHORS = {"same speaker": "Clear, the same speaker", "another speaker": "Clear, another speaker"}


@dataclass(frozen=True)
class Score:
    """A mean rating, its 95% interval, and the numbers of ratings, listeners and speakers."""

    smos: float
    low: float | None
    high: float | None
    ratings: int
    listeners: int
    speakers: int


def mean_score(ratings: Array) -> Score:
    """The mean of [listeners, speakers], where NaN is no rating.

    One listener's ratings depend on each other, and so do those of one speaker. The variance is
    the sum of that from each, which errs on the wide side.
    """
    rated = ~np.isnan(ratings)
    mean, count = float(ratings[rated].mean()), int(rated.sum())
    listeners, speakers = int(rated.any(axis=1).sum()), int(rated.any(axis=0).sum())
    if min(listeners, speakers) < FEWEST:
        return Score(mean, None, None, count, listeners, speakers)
    residuals = np.where(rated, ratings - mean, 0) / count
    variance = np.square(residuals.sum(axis=1)).sum() * listeners / (listeners - 1)
    variance += np.square(residuals.sum(axis=0)).sum() * speakers / (speakers - 1)
    margin = float(student.ppf(0.975, min(listeners, speakers) - 1) * np.sqrt(variance))
    return Score(mean, max(1, mean - margin), min(5, mean + margin), count, listeners, speakers)


def similarity_table(key: Key, ratings: Array) -> Table:
    """A row for each anchor and system, from the ratings [listeners, pairs]."""
    header = ["Second recording", "SMOS", "Ratings", "Listeners", "Speakers"]
    table = Table(f"{key.protocol}: speaker similarity, as listeners rated it", header, "lrrrr")
    rows = [(kind, "") for kind in ANCHORS] + [("system", system) for system in key.systems]
    lines = []
    for kind, system in rows:
        own = ratings[:, [(pair.kind, pair.system) == (kind, system) for pair in key.pairs]]
        label = ANCHORS.get(kind, system)
        if np.isnan(own).all():
            table.rows.append([label, "-", "0", "0", "0"])
            lines.append([kind, system, None, None, None, 0, 0, 0])
            continue
        score = mean_score(own)
        counts = (score.ratings, score.listeners, score.speakers)
        value = number(score.smos, 2) + brackets(score.low, score.high, 2)
        table.rows.append([label, value, *map(str, counts)])
        lines.append([kind, system, *vars(score).values()])
    table.numbers = csv_text(["kind", "system", *Score.__annotations__], lines)
    table.notes.append(
        "The similarity mean opinion score (SMOS) against clear speech of the speaker, from 1, "
        "surely different people, to 5, surely the same. Brackets: 95% interval over listeners and "
        f"speakers, given {FEWEST} of each. A voice that misleads listeners may not mislead an "
        "attacker."
    )
    if careless := _careless_listeners(key, ratings):
        text = f"{careless} of {len(ratings)} listeners rated the same speaker no higher than "
        table.notes.append(Note.of("doubt", text + "another, in clear speech. They are counted."))
    return table


def _careless_listeners(key: Key, ratings: Array) -> int:
    """How many did not tell the anchors apart, and so pull every score towards the middle."""
    same, another = (ratings[:, [pair.kind == kind for pair in key.pairs]] for kind in ANCHORS)
    count = 0
    for high, low in zip(same, another, strict=True):
        if not (np.isnan(high).all() or np.isnan(low).all()):
            count += int(np.nanmean(high) <= np.nanmean(low))
    return count
