"""The ranking and each flag, on results that are set by hand."""

from dataclasses import replace

import numpy as np
import pytest

from vpbench.ranking.flags import dataset_flags, system_flags
from vpbench.ranking.selection import verdict_interval
from vpbench.ranking.standings import standings
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.compare import comparisons
from vpbench.report.tables.leaderboard import leaderboard_rows, leaderboard_table
from vpbench.report.tables.view import View
from vpbench.run_folder.metadata import (
    AttackerMetadata,
    AudioMetadata,
    EvalMetadata,
    PluginMetadata,
    ResultRow,
    RunMetadata,
    SetMetadata,
    SystemMetadata,
)
from vpbench.run_folder.resamples import Resamples


class Run:
    """A run with nothing to doubt, until a test changes it."""

    def __init__(self):
        side = SetMetadata(utterances=320, speakers=40, minutes=20, hash="")
        counts = {"target_trials": 320, "nontarget_trials": 6080, "on_both_sides": 0}
        self.set = EvalMetadata(enrol=side, trial=side, rule="same-gender", hash="", **counts)
        plugin = PluginMetadata(use="x")
        self.metadata = RunMetadata(
            suite="standard-1",
            evals={"d": self.set},
            attackers={
                name: AttackerMetadata(plugin=plugin, trained=name == "semi", encoders=["e"])
                for name in ("lazy", "semi")
            },
            systems={"original": SystemMetadata()},
        )
        self.values, self.rows = {}, []
        self.add("original", 5, 5)
        self.system = self.add("a", 40, 20)
        self.training = {"source_ver": 40, "source_ver_chance": 99}
        self.training |= {"target_ver": 80, "target_probe_ver": 80, "target_ver_chance": 90}

    def add(self, system, lazy, semi):
        for attacker, value in (("lazy", lazy), ("semi", semi)):
            self.values[system, attacker, "deid_eer"] = value + 2 * (system != "original")
            self.values[system, attacker, "unlink_eer"] = value
        self.values[system, "", "wer"] = 15
        audio = {"d": AudioMetadata(utterances=480, silent=0, clipped=0)}
        self.metadata.systems[system] = SystemMetadata(plugin=PluginMetadata(use="x"), audio=audio)
        return self.metadata.systems[system]

    def drop(self, test):
        self.values = {key: value for key, value in self.values.items() if not test(*key)}

    def results(self, resamples=None):
        values = self.values | {("a", "semi", name): v for name, v in self.training.items()}
        rows = [ResultRow(s, "d", a, m, "all", v, None, None, 1) for (s, a, m), v in values.items()]
        return DatasetResults(self.metadata, rows + self.rows, "d", resamples)

    def flags(self):
        return "\n".join([*system_flags(self.results(), "a"), *dataset_flags(self.results())])

    def ranks(self):
        return [(standing.system, standing.rank) for standing in standings(self.results())]


def clear_eer(run, value, *attackers):
    for attacker in attackers:
        run.values |= {("original", attacker, f"{c}_eer"): value for c in ("deid", "unlink")}


FLAGS = {
    "no attacker was trained": lambda run: run.drop(lambda s, a, m: a == "semi"),
    "optimised against": lambda run: run.system.plugin.encoders.append("e"),
    "worse than its lazy counterpart": lambda run: run.add("a", 20, 30),
    "did not converge": lambda run: run.training.update(source_ver=95),
    "attackers are poor on clear": lambda run: clear_eer(run, 15, "lazy", "semi"),
    "strongest attacker is poor on clear": lambda run: clear_eer(run, 15, "semi"),
    "targets apart better than sources": lambda run: run.training.update(target_ver=10),
    "tell targets apart better": lambda run: run.training.update(target_probe_ver=10),
    "3 of its 480 outputs are silent": lambda run: setattr(run.system.audio["d"], "silent", 3),
    "3 of its 480 outputs are clipped": lambda run: setattr(run.system.audio["d"], "clipped", 3),
    "intelligibility was not measured": lambda run: run.drop(lambda s, a, m: m == "wer"),
    "share speakers": lambda run: run.metadata.overlaps.append("x and y share speakers"),
    "in both enrolment and trials": lambda run: setattr(run.set, "on_both_sides", 1),
    "in-sample": lambda run: setattr(run.system, "in_sample", True),
    "pesq_wb missing for 2": lambda run: run.system.missing.update(d={"pesq_wb": {"short": 2}}),
    "without declaring it": lambda run: run.metadata.attackers["lazy"].reads.append("gender"),
    "less than the whole of `suite": lambda run: setattr(run.metadata, "suite", "quick-1"),
    "across genders": lambda run: setattr(run.set, "across_genders", 5),
    "too few trials": lambda run: setattr(run.set, "target_trials", 50),
    "ranked by pooled EER": lambda run: setattr(run.metadata.ranking, "group", "mean"),
}


@pytest.mark.parametrize("words", FLAGS)
def test_each_flag_is_raised_by_its_cause_and_not_without(words):
    run = Run()
    assert run.flags() == ""
    FLAGS[words](run)
    assert words in run.flags()
    assert words in "\n".join(leaderboard_table(run.results(), View()).notes)


def test_targets_and_sources_are_compared_after_allowing_for_chance():
    run = Run()
    run.training |= {"source_ver": 60, "target_ver": 45, "target_ver_chance": 50}
    assert run.flags() == ""


def test_systems_rank_by_their_strongest_attack_which_is_named():
    run = Run()
    run.add("b", 25, 25)
    run.add("tie", 45, 25)
    run.add("flipped", 90, 45)  # a de-identification EER of 92 is as bad as one of 8
    assert run.ranks() == [("b", 1), ("tie", 1), ("a", 3), ("flipped", 4), ("original", None)]
    rows = leaderboard_table(run.results(), View()).rows
    assert rows[2][1:6] == ["a", "20.0", "semi (unlink)", "42.0 / 40.0", "22.0 / 20.0"]
    assert rows[3][1:4] == ["flipped", "92.0", "lazy (de-id)"]


def test_systems_that_a_paired_test_does_not_tell_apart_share_a_rank():
    run, rng = Run(), np.random.default_rng(0)
    for system, eer in (("b", 21), ("c", 26), ("useless", 5.5)):
        run.add(system, 40, eer)
    speakers = rng.normal(0, 4, 1000)  # shared by all, so that their own intervals overlap
    own = {system: rng.normal(0, 1, 1000) for system in run.metadata.systems}
    resamples = {row: row.value + speakers + own[row.system] for row in run.results().rows.values()}
    found = standings(run.results(Resamples(lambda: resamples)))
    expected = [("c", 1, False), ("b", 2, False), ("a", 2, False), ("useless", 4, True)]
    assert [(each.system, each.rank, each.is_no_better) for each in found[:4]] == expected
    table = leaderboard_table(run.results(Resamples(lambda: resamples)), View())
    assert table.rows[3][1] == "useless (no better than unprotected)"


def test_a_row_has_the_marks_of_its_doubts_and_of_its_variant():
    run = Run()
    run.add("b", 40, 10).in_sample = run.system.in_sample = True
    run.system.plugin.variant = "smaller"
    table = leaderboard_table(run.results(), View())
    assert table.marks == {(0, 1): ["1"], (0, 2): ["a"], (1, 2): ["a"]}
    (doubt,), (remark,) = (table.sorted_notes()[heading] for heading in ("Doubts", "Notes"))
    assert (doubt.mark, doubt[:14], remark.mark, remark) == (
        "a",
        "a, b: it was f",
        "1",
        "a: a variant: smaller.",
    )


def test_seeds_on_both_sides_of_50_do_not_average_to_perfect_privacy():
    run = Run()
    run.add("a", 45, 45)
    seeds = {"unlink_eer": 50, "unlink_eer_seed1": 30, "unlink_eer_seed2": 70}
    run.values |= {("a", "semi", metric): value for metric, value in seeds.items()}
    assert run.results().strongest("a").ranking_eer == 30


def by_gender(female, male):
    """A run that ranks by the genders' mean. Each argument has an EER for each seed."""
    run = Run()
    run.metadata.ranking.group = "mean"
    groups = {"f": np.array(female), "m": np.array(male), "mean": np.mean([female, male], axis=0)}
    for group, seeds in groups.items():
        values = {"unlink_eer": seeds.mean()}
        if len(seeds) > 1:
            values |= {f"unlink_eer_seed{i}": value for i, value in enumerate(seeds, 1)}
        for metric, value in values.items():
            run.rows.append(ResultRow("a", "d", "semi", metric, group, value, None, None, 1))
    return run


@pytest.mark.parametrize(
    ("female", "male", "ranked_as", "shown"),
    [
        ([40], [60], 40, 40),
        ([90], [20], 15, 15),
        ([30, 70], [60, 40], 35, 35),
        ([60], [70], 35, 65),
        ([20], [30], 25, 25),
    ],
)
def test_each_gender_and_seed_is_folded_before_the_mean(female, male, ranked_as, shown):
    results = by_gender(female, male).results()
    row = leaderboard_rows([results], View())[0]
    assert (row["ranked_as"], row["privacy_eer"]) == (ranked_as, shown)
    notes = "\n".join(leaderboard_table(results, View()).notes)
    assert ("on both sides of 50" in notes) == (min(female + male) < 50 < max(female + male))


def test_intervals_and_comparisons_fold_the_genders_too():
    run = by_gender([40], [60])
    run.rows += [replace(row, system="original", value=10) for row in run.rows]
    noise = np.random.default_rng(0).normal(0, 1, 1000)
    resamples = {row: row.value + (row.system == "a") * noise for row in run.rows}
    resamples[run.rows[1]] = 60 - noise
    low, high = verdict_interval(run.results().attacks("a"), resamples)
    assert (low, high) == pytest.approx((38, 42), abs=0.3)
    test = comparisons(run.results(Resamples(lambda: resamples)), ["a", "original"])[0]
    assert (test.low, test.difference, test.high) == pytest.approx((28, 30, 32), abs=0.3)


@pytest.mark.parametrize("metric", ["wer:de", "cer:zh", "wer_vs_original", "cer_vs_original:zh"])
@pytest.mark.parametrize("alone", [True, False])
def test_the_ceiling_holds_for_every_error_rate_under_any_name(metric, alone):
    run = Run()
    if alone:
        run.drop(lambda s, a, m: m == "wer")
    run.values |= {("original", "", metric): 10, ("a", "", metric): 70}
    assert run.ranks()[0] == ("a", 1)
    assert run.flags() == ""
    run.values["a", "", metric] = 90
    assert "90.0 is past the ceiling" in standings(run.results())[0].unranked[0]


def test_a_recogniser_that_fails_on_clear_speech_gives_way_to_one_that_does_not():
    run = Run()
    for system in ("original", "a"):
        run.values |= {(system, "", "wer"): 100, (system, "", "cer:zh"): 20}
    assert run.ranks()[0] == ("a", 1)
    assert run.results().word_errors("a").metric == "cer:zh"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda run: run.system.missed.append("semi"), "did not face semi"),
        (lambda run: run.system.failures.append("boom"), "failed: boom"),
        (lambda run: run.values.update({("a", "", "wer"): 76}), "unintelligible"),
        (lambda run: setattr(run.system.audio["d"], "silent", 480), "its output is silent"),
    ],
)
def test_an_unproven_system_is_listed_below_the_ranking(change, words):
    run = Run()
    run.add("b", 10, 10)
    assert run.ranks()[:2] == [("a", 1), ("b", 2)]
    change(run)
    assert run.ranks()[:2] == [("b", 1), ("a", None)]
    assert words in standings(run.results())[1].unranked[0]
