import json
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vpbench import InputError
from vpbench.problems import Problems
from vpbench.protocol.document import read_document
from vpbench.protocol.yaml_text import parse_yaml

TEXT = st.text(st.characters(codec="ascii"), max_size=8)
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=10,
)


def parsed(text):
    problems = Problems()
    value, _ = parse_yaml(text, "f", problems)
    problems.raise_any()
    return value


def test_scalars_mean_what_a_researcher_means():
    assert parsed("{rate: 1e-3, language: no, id: 0024, 2024: 2024-01-01, n: 0}") == {
        "rate": 0.001,
        "language": "no",
        "id": "0024",
        "2024": "2024-01-01",
        "n": 0,
    }
    assert parsed("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


@given(VALUES)
def test_json_reads_as_itself(value):
    assert parsed(json.dumps(value)) == value


@given(st.text("ab: -\n[]{}&*!<,'\"\t?|%0", max_size=30))
def test_no_text_gives_a_traceback(text):
    try:
        json.dumps(parsed(text))
    except InputError as error:
        assert str(error).startswith("f")


BOMB = "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "f:3: the key 'a' is already on line 1"),
        ("a:\n\tb: 1", "f:2: this is not valid YAML"),
        ("a: !!python/object/apply:print [1]", "f:1: the tag .* is not allowed"),
        (BOMB, "50,000 values"),
        ("a: &a [*a]", "20 levels"),
        ("[" * 5000, "20 levels"),
        ("a: " + "x" * 300_000, "200,000 characters"),
    ],
    ids=range(7),
)
def test_bad_yaml_is_refused_quickly(text, message):
    start = time.process_time()
    with pytest.raises(InputError, match=message):
        parsed(text)
    assert time.process_time() - start < 5


def test_extends_merges_removes_and_does_not_inherit_the_name(project):
    file = project.write(
        "mine.yaml", "extends: demo\nanonymizers: {a.b: mcadams}\nutility: {wer: }"
    )
    problems = Problems()
    document = read_document(file, None, problems)
    document.apply(["anonymizers.a.b.alpha=[0.6, 0.7]", "seed=3", "utility.pesq=null"], problems)
    assert not problems
    assert document.values["anonymizers"] == {
        "mcadams": {"use": "mcadams"},
        "knn-vc": {"use": "knn-vc"},
        "a.b": {"use": "mcadams", "alpha": [0.6, 0.7]},
    }
    assert [document.values[key] for key in ("name", "seed", "utility")] == ["mine", 3, {}]


def test_a_path_lies_beside_the_file_that_names_it_else_under_data(project):
    project.write("deep/p.yaml", "extends: ../base.yaml\ndata: {fit: {manifest: manifest.csv}}")
    elsewhere = project.write("corpora/manifest.csv", "")
    document = read_document(project.folder / "deep/p.yaml", elsewhere.parent, Problems())
    train, fit = (document.find("manifest.csv", "data", s, "manifest") for s in ("train", "fit"))
    assert (train.resolve(), fit) == (project.folder / "manifest.csv", elsewhere)


def test_all_problems_come_at_once_with_lines_and_near_names(project):
    project.write("broken.py", "import numpy\nimport not_installed\n")
    project.write("syntax.py", "\n\ndef f(:\n")
    project.extend("""\
sead: 1
data:
  eval:
    small: {trials: same-gendr}
    other:
      enrol: {manifest: manifest.cvs}
      trial: {manifest: manifest.csv, split: trail}
anonymizers:
  a: {use: mcadam}
  b: {use: mcadams, alpah: 0.8}
  c: {use: mcadams, alpha: true}
  d: {use: quick.py:halv}
  e: {use: precomputed, folder: nowhere, timeout: -1}
  f: {use: broken.py:f}
  g: {use: syntax.py:f}
  h: {use: mcadams, alpha: [0.9, 0.5]}
  i: {use: pesq}
  j: {use: quick.py:Mix, targets: random, level: speakr}
  original: {use: mcadams}
attackers:
  lazy: {encoder: spectrun, purify: [quantise]}
""")
    done = project.cli("run", "protocol.yaml", "--set", "ranking.max_wr=3", "--only", "zzz")
    assert "no system 'zzz'" in done.stderr
    done = project.cli("run", "protocol.yaml", "--set", "ranking.max_wr=3", "--device", "cuda:99")
    assert done.returncode == 2 and "Traceback" not in done.stderr
    for expected in [
        "protocol.yaml:2: unknown key 'sead'. Did you mean 'seed'",
        "protocol.yaml:5: .*Did you mean 'same-gender'",
        "protocol.yaml:7: there is no 'manifest.cvs'.*Did you mean 'manifest.csv'",
        "protocol.yaml:8: .*no split 'trail'. Did you mean 'tr",
        "protocol.yaml:10: .*Did you mean 'mcadams'",
        "protocol.yaml:11: unknown option 'alpah'. Did you mean 'alpha'",
        "protocol.yaml:12: alpha is True, but should be a valid number",
        "protocol.yaml:13: .*Did you mean 'halve'",
        "protocol.yaml:14: there is no 'nowhere'",
        "protocol.yaml:14: timeout is -1",
        "broken.py:2: .*No module named 'not_installed'",
        "syntax.py:3: this is not valid Python",
        "protocol.yaml:17: .*smaller number first",
        "protocol.yaml:18: 'pesq' is no anonymizer",
        "protocol.yaml:19: .*Did you mean 'speaker'",
        "protocol.yaml:20: 'original' is the unprotected control",
        "protocol.yaml:22: .*Did you mean 'spectrum'",
        "protocol.yaml:22: .*Did you mean 'quantize'",
        "--set ranking.max_wr=3: unknown key 'max_wr'. Did you mean 'max_wer'",
        "--device cuda:99",
    ]:
        assert re.search(expected, done.stderr), f"{expected}\n{done.stderr}"
    assert not (project.folder / "runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: libri-mni", "Did you mean 'libri-mini'"),
        ("extends: protocol.yaml", "goes in a circle"),
        ("version: 2", "needs a newer vpbench"),
        ("", "a protocol is a mapping"),
        ("name: x", "names no evaluation set"),
        (
            "data: 3\nencoders: [a]\nattackers: {a: 3}",
            "data is 3(.|\n)*encoders is(.|\n)*needs `use",
        ),
        ("extends: base.yaml\nattackers: {lzy: null}", "removes nothing. Did you mean 'lazy'"),
        ("extends: base.yaml\ndata: {train: {folder: ., kaldi: .}}", "exactly one of"),
        ("extends: base.yaml\ndata: {train: {split: enrol}}", "share speakers: eval-f00"),
    ],
)
def test_a_faulty_protocol_is_explained(project, text, message):
    project.write("protocol.yaml", text)
    assert re.search(message, project.problems())
