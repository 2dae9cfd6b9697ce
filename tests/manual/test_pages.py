"""The manual reads as plain Markdown, and explains what it should."""

import re
import runpy
from importlib import import_module

import pytest
from pages import PAGES

import vpbench
from conftest import ROOT

REFERENCE = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))
SPELLED_OUT = {
    "CER": "character error rate",
    "DET": "detection error trade-off",
    "EER": "equal error rate",
    "STFT": "short-time fourier transform",
    "VER": "validation error rate",
    "WER": "word error rate",
}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def test_links_lead_somewhere_in_the_repository():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
                assert anchor in anchors, (page, path, anchor)


def test_the_paths_that_pages_name_exist():
    for page in PAGES:
        for path in re.findall(r"[` ]((?:tests|scripts|benchmarks)/[\w./-]*)", prose(page)):
            assert (ROOT / path).exists(), (page, path)


def test_an_abbreviation_is_spelled_out_no_later_than_the_line_that_first_has_it():
    unexplained = []
    for page in PAGES:
        if page.parent == REFERENCE["FOLDER"] or page.stem == "glossary":
            continue  # nobody reads these from the top
        for short, words in SPELLED_OUT.items():
            first = re.match(rf"(?s:.*?)\b{short}s?\b.*", prose(page))
            if first and words not in first[0].lower():
                unexplained.append((str(page.relative_to(ROOT)), short))
    assert not unexplained


def test_the_worked_example_of_an_equal_error_rate(tmp_path):
    text = (ROOT / "docs/start/concepts.md").read_text()
    targets, others = (
        [float(score) for score in re.search(rf"\| {kind} \| (.*) \|", text)[1].split(",")]
        for kind in ("Target", "Non-target")
    )
    rows = re.findall(r"\| (0\.\d+) \| (\d+)% \| (\d+)% \|", text)
    assert len(rows) == 4
    for threshold, misses, accepts in rows:
        assert 20 * sum(score <= float(threshold) for score in targets) == int(misses)
        assert 20 * sum(score > float(threshold) for score in others) == int(accepts)
    lines = [f"a a{i} {score} target" for i, score in enumerate(targets)]
    lines += [f"a b{i} {score} nontarget" for i, score in enumerate(others)]
    (tmp_path / "scores.txt").write_text("\n".join(lines))
    assert f"so the EER is {vpbench.score(tmp_path / 'scores.txt')['eer']:.0f}%" in text


@pytest.mark.parametrize("module", REFERENCE["MODULES"])
def test_the_python_reference_is_current(module):
    page = REFERENCE["Page"](module)
    assert page.file.read_text() == page.text(), "run `make reference`"
    titles = re.findall(r"^## (.*)", page.file.read_text(), re.MULTILINE)
    assert set(titles) >= set(import_module(module).__all__)


@pytest.mark.parametrize("module", REFERENCE["MODULES"])
def test_every_public_name_and_argument_is_documented(module):
    assert REFERENCE["Page"](module).gaps == []
