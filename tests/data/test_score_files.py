"""`vpbench score` on files as people save them."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vpbench
from conftest import figure

ROWS = [
    (
        enrol,
        f"{speaker}-{i}",
        round(random.Random(enrol + speaker + str(i)).gauss(enrol == speaker, 1), 3),
    )
    for enrol in ("0024", "24", "NA")
    for speaker in ("0024", "24", "NA", "é")
    for i in range(5)
]
LABELS = ["target" if trial.startswith(f"{enrol}-") else "nontarget" for enrol, trial, _ in ROWS]
PLAIN = "".join(f"{e} {t} {s}\n" for e, t, s in ROWS)
CLEAN = "".join(f"{e} {t} {s} {label}\n" for (e, t, s), label in zip(ROWS, LABELS, strict=True))
LIST = "".join(f"{e} {t} {label}\n" for (e, t, _), label in zip(ROWS, LABELS, strict=True))


def scored(folder, scores, trials=None):
    (folder / "s.txt").write_bytes(scores.encode() if isinstance(scores, str) else scores)
    (folder / "t.txt").write_text(trials or "", encoding="utf-8")
    return vpbench.score(folder / "s.txt", trials=folder / "t.txt" if trials else None)


def columns(text, *order):
    return "\n".join(",".join(line.split()[i] for i in order) for line in text.splitlines())


@pytest.mark.parametrize(
    ("scores", "trials"),
    [
        ("\ufeff" + CLEAN.replace("\n", "  \r\n\r\n"), None),
        (CLEAN.replace(" ", "\t").replace("-1\t", " 1\t"), None),
        (CLEAN.replace(" ", ", ").upper(), None),
        (CLEAN.replace(" ", ";").replace(".", ",") + ";;;\n", None),
        ("\n".join(f'"{line}"'.replace(" ", '","') for line in CLEAN.splitlines()), None),
        ("\n".join(f'\t"{line}" '.replace(" ", '","', 3) for line in CLEAN.splitlines()), None),
        ("\n".join(f'"{line}"'.replace(" ", '"\t"') for line in CLEAN.splitlines()), None),
        (CLEAN.replace("nontarget", "0").replace("target", "1"), None),
        ("Score,Test,Label,Enrollment\n" + columns(CLEAN, 2, 1, 3, 0), None),
        ("".join(CLEAN.splitlines(True)[::-1]), None),
        (PLAIN, "".join(LIST.splitlines(True)[::-1])),
        (PLAIN + "24 unlisted 3\n", LIST.replace(" ", "\t")),
        (PLAIN, columns(LIST, 2, 0, 1).replace("nontarget", "0").replace("target", "1")),
        (CLEAN, LIST),
    ],
)
def test_ordinary_variants_give_the_same_figures(tmp_path, scores, trials):
    expected, found = scored(tmp_path, CLEAN), scored(tmp_path, scores, trials)
    assert (expected["n_target"], expected["n_nontarget"]) == (15, 45) and not expected["missing"]
    for name in ("most_exposed", "missing"):
        assert found.pop(name) == expected.pop(name)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "trials", "message"),
    [
        ("", None, "s.txt: this holds no trials"),
        (PLAIN, None, "no labels; name their list with --trials"),
        (CLEAN + "a b 1\n", None, "s.txt:61: this trial has no label"),
        (CLEAN + "a b nan target\n", None, "s.txt:61: the score 'nan' is no finite number"),
        (CLEAN + "a b 1 yes\n", None, "s.txt:61: the label 'yes' is neither"),
        (CLEAN + "a b\n", None, "s.txt:61: expected `enrol trial score`"),
        (CLEAN + "24 24-0 9 target\n", None, "s.txt:61: .* on an earlier line too"),
        (CLEAN.replace(" target", " nontarget"), None, "there are no target trials"),
        (PLAIN, LIST + "024 24-0 target\n", "t.txt:61: s.txt has no score for this trial"),
        (PLAIN, LIST + "24 24-0 nontarget\n", "t.txt:61: .* the other label"),
        (CLEAN, LIST.replace(" target", " nontarget", 1), "t.txt:1: .* the other label"),
        (CLEAN.encode("latin-1"), None, "s.txt:16: this is not UTF-8"),
        (CLEAN.replace("\n", "\r").encode("latin-1"), None, "s.txt:16: this is not UTF-8"),
        (PLAIN.encode("utf-16-le").replace(b"\xe9", b"e"), None, "s.txt:1: this is not UTF-8"),
        ('a,x,1,target\n"b,x,2,target\nc",x,0,nontarget', None, "s.txt:2: expected `enrol trial"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, scores, trials, message):
    with pytest.raises(vpbench.InputError, match=message):
        scored(tmp_path, scores, trials)


@given(st.text('ab01 ,;\t\n".-', max_size=40), st.text("ab01 ,\n", max_size=20))
def test_no_text_gives_a_traceback(tmp_path_factory, scores, trials):
    try:
        assert 0 <= scored(tmp_path_factory.getbasetemp(), scores, trials)["eer"] <= 100
    except vpbench.InputError as error:
        assert ".txt" in str(error)


def test_a_runs_own_scores_give_its_figures_without_torch(project):
    results = project.extend(anonymizers={"hiss": "quick.py:hiss"}).run()
    file = project.out / "scores" / "hiss" / "small.lazy.unlink.csv"
    command = [sys.executable, "-X", "importtime", "-m", "vpbench", "score", file, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert " torch" not in done.stderr and " scipy" in done.stderr
    found = json.loads(done.stdout)
    for name in ("eer", "min_cllr", "d_sys", "tpr_at_fpr1", "rank1", "rank_disclosure"):
        assert found[name] == pytest.approx(
            figure(results, "hiss", f"unlink_{name}", "lazy"), abs=1e-6
        )
    assert "zebra_dece" in project.cli("score", file).stdout
    assert project.cli("score", "absent.txt").returncode == 2


@pytest.mark.parametrize("fault", [b"a b x target", b"a b 1 perhaps", b"a b", b"a \xff 1 target"])
def test_a_fault_far_down_is_named_with_its_line_and_no_other(tmp_path, fault):
    lines = [b"speaker utterance-%d 0.5 nontarget" % i for i in range(5000)]
    lines[10], lines[4321] = b"", fault
    (tmp_path / "scores").write_bytes(b"\n".join(lines))
    with pytest.raises(vpbench.InputError) as caught:
        vpbench.score(tmp_path / "scores")
    assert [problem.place.line for problem in caught.value.problems] == [4322]


def test_scores_may_come_through_a_pipe(tmp_path):
    command = [sys.executable, "-m", "vpbench", "score", "/dev/stdin", "--json"]
    done = subprocess.run(command, input=CLEAN.encode(), capture_output=True, check=True)
    assert json.loads(done.stdout) == scored(tmp_path, CLEAN)


def test_millions_of_scores(tmp_path):
    rng = np.random.default_rng(0)
    rows = np.column_stack([*rng.integers(100, size=(2, 3_700_000)), rng.normal(size=3_700_000)])
    rows[:, 2] += 2 * (rows[:, 0] == rows[:, 1])
    np.save(tmp_path / "many.npy", rows)
    found = vpbench.score(tmp_path / "many.npy")
    exact = {"eer": 15.866, "min_cllr": 0.5141, "d_sys": 0.6165}
    assert {name: found[name] for name in exact} == pytest.approx(exact, rel=0.02)
    assert found["rank1"] is None and "rank1" in found["missing"]


@pytest.mark.parametrize(
    ("scores", "trials"),
    [
        (("", "{score} {enrol} {trial}"), ("", "{bit} {enrol} {trial}")),  # VoxSRC
        (("", "{enrol} {trial} {bit} {score}"), None),  # SpeechBrain
        (("", "{score} {label}"), None),  # Kaldi's compute-eer
        (("label,score,test_id,enrollment_id", "{bit},{score},{trial},{enrol}"), None),
        (
            ("modelid\tsegmentid\tside\tLLR", "{enrol}\t{trial}\ta\t{score}"),  # NIST
            ("modelid\tsegmentid\tside\ttargettype\tgender", "{enrol}\t{trial}\ta\t{label}\tmale"),
        ),
    ],
)
def test_other_toolkits_columns_give_the_same_eer(tmp_path, scores, trials):
    def text(header, form):
        lines = [header]
        for (enrol, trial, score), label in zip(ROWS, LABELS, strict=True):
            bit = int(label == "target")
            lines.append(form.format(enrol=enrol, trial=trial, score=score, label=label, bit=bit))
        return "\n".join(lines)

    found, clean = (
        scored(tmp_path, text(*scores), trials and text(*trials)),
        scored(tmp_path, CLEAN),
    )
    assert (found["eer"], found["n_target"]) == (clean["eer"], 15)
