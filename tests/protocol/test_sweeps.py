"""Sweeps, `--system`, `--limit` and optional evaluation sets."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vpbench
from conftest import figure, read_rows
from vpbench.data.trials import Trials, with_both_kinds
from vpbench.data.utterance import Utterance
from vpbench.protocol.corpus import Corpus
from vpbench.protocol.limit import limited


def hiss(level):
    return {"use": "quick.py:hiss", "level": level}


def test_a_sweep_gives_the_systems_that_one_would_write_by_hand(project):
    project.extend(anonymizers={"h": hiss({"sweep": [0.01, 0.05]})}, utility={"snr": "snr"})
    swept = project.run(only="h")
    assert set(swept.leaderboard.system) == {"h level=0.01", "h level=0.05", "original"}
    assert figure(swept, "h level=0.01", "snr") > figure(swept, "h level=0.05", "snr") + 10
    assert "small.sweep-h.pdf" in [file.name for file in swept.save_figures(project.folder)]
    by_hand = {f"h level={level}": hiss(level) for level in (0.01, 0.05)}
    project.extend(anonymizers=by_hand, utility={"snr": "snr"})
    assert not any(project.todo().values())
    assert project.run().metrics.equals(swept.metrics)


def test_several_swept_options_are_a_grid(project):
    project.write("two.py", "def two(audio, a=1, b=None): return audio")
    grid = {"use": "two.py:two", "a": {"sweep": [1, 2]}, "b": {"c": {"sweep": ["x", [1, 2]]}}}
    names = ["g a=1 b.c=x", "g a=1 b.c=[1 2]", "g a=2 b.c=x", "g a=2 b.c=[1 2]"]
    assert list(project.extend(anonymizers={"g": grid}).check()) == ["original", *names]
    assert list(project.check(set="anonymizers.g.a=3"))[1:] == ["g b.c=x", "g b.c=[1 2]"]


@pytest.mark.parametrize(
    ("values", "message"),
    [([], "at least one value"), ([1, 1], "a second time"), ([1, "x"], "protocol.yaml:2: level")],
)
def test_bad_sweeps(project, values, message):
    assert message in project.extend(anonymizers={"h": hiss({"sweep": values})}).problems()


def test_a_sweep_that_is_too_large_is_refused_at_once(project):
    grid = {"use": "absent.py:f"} | {name: {"sweep": list(range(100))} for name in "abcdef"}
    start = time.process_time()
    found = project.extend(anonymizers={"g": grid}).problems()
    assert "1,000,000,000,000 systems, and the limit is 100" in found
    assert time.process_time() - start < 2


def test_system_runs_a_function_in_place_of_the_protocols_own(project):
    project.extend(anonymizers={"hiss": "quick.py:halve", "other": "quick.py:halve"})
    flags = ["--system", "quick.py:hiss", "--set", "anonymizers.hiss-2.level=0.01"]
    done = project.cli("run", "protocol.yaml", *flags)
    assert done.returncode == 0, done.stderr
    results = vpbench.load_results(project.folder / "runs" / "protocol-hiss-2")
    assert list(results.leaderboard.system) == ["hiss-2", "original"]
    assert "hiss-2: anonymizing with hiss-2" in done.stderr and "original: encoding" in done.stderr
    assert (
        "Did you mean 'hiss'"
        in project.cli("check", "protocol.yaml", "--system", "quick.py:his").stderr
    )


def test_a_limited_run_is_small_and_no_verdict(project):
    centred = {"use": "quick.py:Centred", "encoder": "spectrum"}
    attackers = {"centred": centred, "both": {"use": "fusion", "attackers": ["lazy", "centred"]}}
    tables = {"t": {"rows": [{"attacker": "lazy"}]}}
    data = {"eval": {"small": {"pool": [2, 4]}}}
    project.extend(
        anonymizers={"mix": "quick.py:Mix"}, attackers=attackers, tables=tables, data=data
    )
    results = project.run(limit=4)
    assert not results.failures and list(results.leaderboard.status) == ["unranked", "control"]
    assert results._metadata.evals["small"].trial.utterances == 4
    for name in results.table_names:
        assert "NO VERDICT" in results.text("latex", name)
    assert "NO VERDICT" in results.text("csv") and "NO VERDICT" in results.html()
    assert "at least 2" in project.problems(limit=0)


@given(st.integers(2, 12), st.sampled_from(["all", "same-gender", "list", "pairs"]), st.randoms())
def test_a_limit_keeps_some_of_the_same_trials_and_both_kinds(limit, rule, random):
    def side(role):
        names = [(speaker, i) for speaker in range(5) for i in range(random.randint(1, 3))]
        return tuple(Utterance(f"{s}{role}{i}", str(s), None, "fm"[s % 2]) for s, i in names)

    def named(trials):
        models = list(trials.models)
        return {(models[i], trials.trial[j].id) for i, j in trials.pairs()}

    trials = Trials(side("e"), side("t"), rule)
    if rule in ("list", "pairs"):
        pairs = [(i, j) for i in range(len(trials.models)) for j in range(len(trials.trial))]
        listed = {pairs[0], pairs[len(trials.trial) - 1], *random.sample(pairs, 9)}
        trials = Trials(trials.enrol, trials.trial, rule, tuple(sorted(listed)))
    few = with_both_kinds(limited(Corpus(evals={"e": trials}), limit, ()).evals["e"])
    assert named(few) <= named(trials) and max(len(few.enrol), len(few.trial)) <= limit


def test_the_mini_protocols_need_only_what_fetch_gets(project, shared, caplog):
    (project.folder / "LibriSpeech").symlink_to(shared / "corpora" / "LibriSpeech")
    project.write("protocol.yaml", "extends: any-to-any-mini")
    assert list(project.check(data=project.folder, only="gra")) == ["original", "gra"]
    assert "the optional set 'ocean' is left out" in caplog.text


@pytest.mark.long
def test_the_stability_protocol_pairs_its_seeds_and_compares_its_lengths(project, shared):
    project.write("protocol.yaml", "extends: any-to-any-stability")
    small = ["encoders.ecapa={width: 16, train: {epochs: 2}}", "data.train.first=4", "utility=null"]
    small += ["anonymizers.mi-fgsm=null", "anonymizers.v-cloak=null"]
    small += [f"anonymizers.batch-mean{end}.train.steps=2" for end in ("", "-ablated")]
    for name in ("libri", "4s", "2s", "1s"):
        small += [f"data.eval.{name}.{side}.first=1" for side in ("enrol", "trial")]
    results = project.run(data=shared / "corpora", set=small)
    assert not results.failures

    def eer(system, dataset="libri"):
        rows = results.figures.query("group == 'all' and metric == 'unlink_eer'")
        return rows.set_index(["system", "dataset"])["value"][system, dataset]

    ablation = read_rows(project.out / "tables" / "ablation.csv")
    assert len(ablation) == 3
    for seed, row in enumerate(ablation):
        gap = eer(f"batch-mean seed={seed}") - eer(f"batch-mean-ablated seed={seed}")
        assert float(row["unlinkability EER"]) == pytest.approx(gap, abs=1e-4)
    last = read_rows(project.out / "tables" / "lengths.csv")[-1]
    assert float(last["1 s"]) == pytest.approx(eer("batch-mean-ablated seed=2", "1s"), abs=1e-4)


@pytest.mark.long
def test_the_long_training_pairs_its_generator_with_the_ablated_one(project, shared):
    project.write("protocol.yaml", "extends: batch-mean-long")
    small = ["encoders.batch-mean-opponent={width: 16, train: {epochs: 2}}", "data.train.first=4"]
    small += [f"anonymizers.batch-mean{end}.train.steps=2" for end in ("", "-ablated")]
    small += [f"data.eval.libri.{side}.first=1" for side in ("enrol", "trial")]
    small += ["data.eval.libri.pool=null", "suite=null", "utility=null"]
    results = project.run(data=shared / "corpora", set=small)
    assert not results.failures

    rows = results.figures.query("group == 'all' and metric == 'unlink_eer'")
    eers = rows.set_index("system")["value"]
    [row] = read_rows(project.out / "tables" / "ablation.csv")
    gap = eers["batch-mean"] - eers["batch-mean-ablated"]
    assert float(row["unlinkability EER"]) == pytest.approx(gap, abs=1e-4)
