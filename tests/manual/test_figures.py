"""The figures that the manual takes from results/ are the ones stored there.

Each function below yields what one page must say. After `make results`, the failures list the
passages to rewrite. Figures that come from a benchmark have no stored run, and are not held here.
"""

from collections import Counter
from functools import cache

import pytest

from conftest import ROOT, read_rows


@cache
def table(run, name):
    return read_rows(ROOT / "results" / run / f"{name}.csv")


def figure(run, system, metric, attacker="", group="all", dataset=None):
    """A row of results.csv, by default on the run's first evaluation set."""
    rows = table(run, "results")
    wanted = (dataset or rows[0]["dataset"], system, metric, attacker, group)
    keys = ("dataset", "system", "metric", "attacker", "group")
    [found] = [row for row in rows if tuple(row[key] for key in keys) == wanted]
    return found


def verdict(run, system):
    row = next(row for row in table(run, "leaderboard") if row["system"] == system)
    return row | {"value": row["privacy_eer"]}


def value(row, decimals=1, key="value"):
    return f"{float(row[key]):.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def interval(row, decimals=1):
    middle, low, high = (value(row, decimals, key) for key in ("value", "low", "high"))
    return f"{middle} [{low}, {high}]"


def cell_of(row, name):
    """A column of a table's row, with its interval, in the keys of results.csv."""
    return {"value": row[name], "low": row[f"{name} low"], "high": row[f"{name} high"]}


def line(*cells):
    return f"| {' | '.join(cells)} |"


def label(system):
    return "Clear speech" if system == "original" else f"`{system}`"


def both_eers(run, system, attacker):
    both = [figure(run, system, metric, attacker) for metric in ("deid_eer", "unlink_eer")]
    return " / ".join(map(value, both))


def readme():
    mcadams, clear = verdict("libri-mini", "mcadams"), verdict("libri-mini", "original")
    yield f"with an EER of {value(mcadams, 0, 'lazy_deid_eer')}, and is not"
    yield f"the strongest attacker has {value(mcadams)}, against {value(clear)} on clear speech"
    converters = [verdict("libri-mini", name) for name in ("knn-vc", "private-knn-vc", "asr-bn")]
    least, _, most = sorted(converters, key=lambda row: float(row["value"]))
    yield f"holds out longer, at {value(least, 0)} to {value(most, 0)},"


def libri_mini():
    lazy = figure("libri-mini", "original", "deid_eer", "lazy-stem")
    yield f"Lazy `whisper-stats` has {value(lazy)} on clear speech"
    strongest = verdict("libri-mini", "batch-mean")
    yield f"`batch-mean` has {interval(strongest)}"
    for name, system in (("Clear", "original"), ("McAdams, unlinkability", "mcadams")):
        mean, female, male = (
            figure("vpc2024-mini", system, "unlink_eer", "fusion", group)
            for group in ("mean", "f", "m")
        )
        yield line(name, f"{value(mean, 2)} {interval(mean).split(maxsplit=1)[1]}")
        yield line(value(female, 2), value(male, 2))


def what_is_kept():
    for system in dict.fromkeys(row["system"] for row in table("ravdess", "results")):
        emotion, mos = (figure("ravdess", system, key) for key in ("emotion_uar", "predicted_mos"))
        yield line(label(system), interval(emotion), interval(mos, 2))

    def gender(system):
        return figure("libri-mini-gender", system, "uar", "gender")

    for system in ("original", "mcadams"):
        yield line(label(system), interval(gender(system)))
    yield line("`knn-vc`, random targets", interval(gender("knn-vc")))
    yield line("`knn-vc`, same-gender targets", value(gender("knn-vc-same-gender")))
    for system in ("original", "mcadams"):
        eer, cer = verdict("common-voice-zh", system), figure("common-voice-zh", system, "cer")
        yield line(label(system), interval(eer), interval(cer))


def target_robustness():
    def column(name):
        cells = {}
        for row in table("target-robustness-mini", "tables/findings"):
            cells[row["row"]] = cell_of(row, name)
        return cells

    def extremes(name):
        ordered = sorted(column(name).items(), key=lambda item: float(item[1]["value"]))
        return [(system, interval(cell)) for system, cell in (ordered[0], ordered[-1])]

    (lowest, low), (highest, high) = extremes("Target less source skill")
    yield f"exceeds source skill by {low} ({lowest}) to {high} ({highest})"
    (_, low), (_, high) = extremes("Target skill with GRL")
    yield f"to between {low} and {high}"
    (_, low), (_, high) = extremes("Probe skill with GRL")
    yield f"still has {low} to {high}"
    _, (_, high) = extremes("Change of EER by GRL")
    yield f"raises the other seven, by up to {high}"
    change = column("Change of EER by GRL")
    yield f"(7-8) s the change is +{interval(change['private kNN-VC (7-8) s'])}"
    yield f"ASR-BN s +{interval(change['ASR-BN s'])}"


def any_to_any():
    run = "any-to-any-mini"
    systems = ("mi-fgsm", "gra", "v-cloak", "batch-mean", "batch-mean-ablated")
    attackers = {
        "**White box**, ours": "lazy-ecapa",
        "**Black box**, ours, `ge2e`": "lazy-ge2e",
        "Ours, `whisper-stats`": "lazy-stem",
        "**Trained on its output**, ours, `ge2e`": "semi-ge2e",
    }
    for name, attacker in attackers.items():
        cells = [value(figure(run, "original", "deid_eer", attacker))]
        for system in systems:
            cells.append(both_eers(run, system, attacker))
        yield line(name, *cells)
    purified = {(row["row"], row["metric"]): row for row in table(run, "tables/purification")}
    cells = [value(purified["original", "deid_eer"], key="mean")]
    for system in systems:
        both = [purified[system, metric] for metric in ("deid_eer", "unlink_eer")]
        cells.append(" / ".join(value(row, key="mean") for row in both))
    yield line("**Purified**, mean, ours", *cells)
    quality = [figure(run, system, "pesq_raw") for system in ("original", *systems)]
    yield line("**`pesq_raw`**, ours", *(value(row, 2) for row in quality))
    for system in ("original", "batch-mean", "v-cloak"):
        pesq = [value(figure(run, system, metric), 2) for metric in ("pesq_raw", "pesq_wb")]
        snr = "-" if system == "original" else value(figure(run, system, "snr"))
        yield line(label(system), *pesq, snr, interval(figure(run, system, "wer")))
    cloak, clear = verdict(run, "v-cloak"), verdict(run, "original")
    yield f"with {value(cloak)} against {value(clear)}, where 50 is private"
    clear = figure(run, "original", "deid_eer", "resample")
    yield f"EERs of {both_eers(run, 'v-cloak', 'resample')}, against {value(clear)} on clear speech"


def stability():
    run = "any-to-any-stability"
    for system in dict.fromkeys(row["system"] for row in table(run, "results")):
        eers = [figure(run, system, metric, "lazy-ecapa") for metric in ("deid_eer", "unlink_eer")]
        quality = [figure(run, system, key) for key in ("pesq_raw", "pesq_wb", "predicted_mos")]
        yield line(label(system), *map(interval, eers), *(value(row, 2) for row in quality))
    for row in table(run, "tables/ablation"):
        cells = [cell_of(row, name) for name in ("de-identification EER", "unlinkability EER")]
        yield line(row["row"], *map(interval, cells))
    for system, words in (("batch-mean", "with it"), ("batch-mean-ablated", "without")):
        eers = []
        for seed in range(3):
            row = figure(run, f"{system} seed={seed}", "unlink_eer", "lazy-ecapa", dataset="1s")
            eers.append(float(row["value"]))
        yield f"{min(eers):.1f} to {max(eers):.1f} {words}"


def long_training():
    run = "batch-mean-long"
    for system in ("original", "batch-mean", "batch-mean-ablated"):
        eers = [figure(run, system, metric, "lazy-ecapa") for metric in ("deid_eer", "unlink_eer")]
        pesq = [value(figure(run, system, metric), 2) for metric in ("pesq_raw", "pesq_wb")]
        yield line(label(system), *map(interval, eers), *pesq)
        snr = "-" if system == "original" else value(figure(run, system, "snr"))
        mos = value(figure(run, system, "predicted_mos"), 2)
        privacy, wer = interval(verdict(run, system)), interval(figure(run, system, "wer"))
        yield line(label(system), privacy, snr, mos, wer)
    [row] = table(run, "tables/ablation")
    for name in ("de-identification", "unlinkability"):
        yield f"{name} by {interval(cell_of(row, f'{name} EER'))}"
    last_steps = table(run, "training/batch-mean")[-1]
    yield f"mean is {value(last_steps, 2, 'batch_mean')} here"
    lazy, clear = both_eers(run, "batch-mean", "lazy-ge2e"), verdict(run, "original")
    yield f"EERs of {lazy}, against {value(clear, key='lazy_deid_eer')} on clear speech"


def performance():
    for row in read_rows(ROOT / "results" / "costs.csv"):
        yield line(f"`{row['protocol']}`", value(row, 0, "minutes"), value(row, 1, "peak_gb"))
    seconds = Counter()
    for row in table("libri-mini", "timings"):
        seconds[row["system"]] += float(row["seconds"])
    yield line(*map(label, seconds))
    yield line(*(f"{total / 60:.0f}" for total in seconds.values()))


PASSAGES = {
    "README.md": readme,
    "docs/results/libri-mini.md": libri_mini,
    "docs/results/what-is-kept.md": what_is_kept,
    "docs/results/target-robustness.md": target_robustness,
    "docs/results/any-to-any.md": any_to_any,
    "docs/results/stability.md": stability,
    "docs/results/long-training.md": long_training,
    "docs/results/performance.md": performance,
}


@pytest.mark.parametrize("page", PASSAGES)
def test_a_page_has_the_stored_figures(page):
    text = (ROOT / page).read_text()
    assert [passage for passage in PASSAGES[page]() if passage not in text] == []
