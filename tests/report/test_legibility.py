"""The page in a browser, the LaTeX in a paper and the terminal's table, with 2 systems and 30."""

import base64
import json
import re
import shutil
import subprocess
from itertools import combinations

import pytest
from axe_playwright_python.sync_playwright import Axe
from matplotlib.text import Text
from playwright.sync_api import sync_playwright
from test_paper import FLAGS

import vpbench
from conftest import ROOT, Project
from vpbench.report.charts.collection import charts
from vpbench.report.charts.trade_off import pareto_front
from vpbench.report.details import Details

AWKWARD = ["a_b & 5% <i>#1</i> 语", "W" * 90]
SMALLEST_TEXT = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), sizes = [];
    while (walker.nextNode()) {
        const parent = walker.currentNode.parentElement;
        if (walker.currentNode.data.trim() && parent.tagName != "SCRIPT")
            sizes.push(parseFloat(getComputedStyle(parent).fontSize));
    }
    return Math.min(...sizes);
}"""
CLIPPED = """() => [...document.querySelectorAll("body *")].filter(each => {
    const box = each.closest(".table .scroll");
    if (box && box.scrollWidth > box.clientWidth + 1 && box.previousElementSibling.offsetHeight)
        return false;  // it scrolls, and the page says so
    const edges = each.getBoundingClientRect(), limit = each.parentElement.closest(".scroll, html");
    return edges.width && (edges.left < 0 || edges.right > limit.getBoundingClientRect().right + 1);
}).map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The runs `2` and `30`, with every kind of result. The second's systems are in the first."""
    project = Project(tmp_path_factory.mktemp("legible"))
    project.rows = [row for row in project.rows if row["utterance"][-1] in "0134"]
    for row in project.rows:
        row["accent"] = {"f": "north_east & Wales", "m": "south"}[row["gender"]]
    project._write_manifest()
    systems = {name: {"use": "quick.py:hiss", "level": 0.05} for name in AWKWARD}
    systems["hiss"] = {"use": "quick.py:hiss", "level": {"sweep": [i / 400 for i in range(28)]}}
    wide = {"rows": "attackers", "columns": "systems", "intervals": True}
    project.extend(
        anonymizers=systems,
        data={"eval": {"small": {"pool": [2], "gallery": [2, 3]}}},
        attributes={"gender": {"use": "probe", "label": "gender", "encoder": "spectrum"}},
        utility={"snr": "quick.py:snr"},
        group_by=["accent"],
        tables={"wide": wide, "v": {"rows": "systems", "columns": [{"metric": "privacy_eer"}]}},
        display_names={"snr": {"latex": r"SNR$_\mathrm{dB}$"}, "lazy": "Lazy & 5%"},
    )
    project.run(out=project.folder / "30")
    project.run(out=project.folder / "2", only=AWKWARD)
    return project


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        yield browser
        browser.close()


@pytest.mark.parametrize("run", ["2", "30"])
def test_nothing_is_clipped_tiny_or_inaccessible(project, browser, run):
    page = browser.new_page(offline=True, bypass_csp=True)
    page.goto((project.folder / run / "report.html").as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")  # which opens all that is folded
    for width, media in ((390, "screen"), (1280, "screen"), (1920, "screen"), (718, "print")):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert page.evaluate(CLIPPED) == [], width
        assert page.evaluate(SMALLEST_TEXT) >= 11
        for source, shown in page.evaluate("[...document.images].map(i => [i.src, i.width])"):
            svg = base64.b64decode(source.partition(",")[2]).decode()
            own_width = float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
            sizes = map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg))
            assert min(sizes) * shown / own_width >= 11
        if media == "screen":
            findings = Axe().run(page).response["violations"]
            assert [
                each["id"] for each in findings if each["impact"] in ("serious", "critical")
            ] == []


def test_the_page_explains_itself_and_gives_its_tables_away(project, browser):
    page = browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page.goto((project.folder / "2" / "report.html").as_uri())
    results, text = vpbench.load_results(project.folder / "2"), page.inner_text("main")
    for words in (
        "This rests on 6 speakers and 1 attacker",
        "The equal error rate: how often",
        "never heard anonymized speech in training",
        "vpbench run protocol.yaml --only",
        "The VoicePrivacy 2020 Challenge",
        "No option was swept",
    ):
        assert words in text
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    page.locator(".copy").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == results.text("latex")
    for link, start in (("a[download$=csv]", b"dataset,rank"), ("a[download$=pdf]", b"%PDF")):
        with page.expect_download() as saved:
            page.locator(link).first.click()
        assert saved.value.path().read_bytes().startswith(start)
    page.get_by_role("button", name="Privacy EER").first.click()
    assert page.locator(".order").first.inner_text() == "Sorted by Privacy EER, low to high."


@pytest.mark.skipif(not shutil.which("kpsewhich"), reason="needs pdflatex with IEEEtran")
def test_every_table_fits_a_two_column_paper(project):
    texts = []
    for folder in (project.folder / "2", project.folder / "30", *(ROOT / "results").glob("*/")):
        results = vpbench.load_results(folder)
        for name in (*results.table_names, "bands"):
            texts += [results.latex(name), results.latex(name, width="column")]
        texts.append(results.showing(intervals=True, decimals=3).latex(width="page"))
    start = r"\documentclass[conference]{IEEEtran}\usepackage{booktabs}\begin{document}"
    project.write("paper.tex", start + "Text.\\clearpage\n".join(["", *texts, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=project.folder, capture_output=True).stdout.decode("latin-1")
    assert "Output written" in log, log[-1500:]
    assert re.findall("Overfull.*|Float too large.*", log) == []


def test_the_options_of_a_latex_table(project):
    results = vpbench.load_results(project.folder / "30")
    few = {"rows": ["hiss level=0.0675", "original"], "columns": ["privacy", "snr"]}
    names = {"names": {"original": "clear $x$"}, "latex_names": {"hiss level=0.0675": "$x$"}}
    shown = results.showing(**few, **names, significance="original", intervals=False)
    text = shown.latex(caption="A $b$", label="tab:a")
    assert r"\begin{table}" in text and r"\caption{A $b$}\label{tab:a}" in text
    assert r"& $x$" in text and r"clear \$x\$" in text and r"SNR$_\mathrm{dB}$ $\uparrow$" in text
    assert r"$^\star$" in text.partition("bottomrule")[0] and "$x$ |" not in shown.text("markdown")
    assert r"\begin{table*}" in results.latex()
    bare = [line for line in shown.latex(bare=True).splitlines() if not line.startswith("%")]
    assert bare[0].startswith(r"\begin{tabular}") and bare[-1] == r"\end{tabular}"
    flags = ["--rows", ",".join(few["rows"]), "--columns", "privacy,snr", "--format", "latex"]
    flags += ["--name", "original=clear $x$", "--latex-name", "hiss level=0.0675=$x$"]
    flags += ["--significance", "original", "--caption", "A $b$", "--label", "tab:a"]
    flags += ["--no-intervals"]
    assert project.cli("report", "30", *flags).stdout == text
    assert "†" in results.text("markdown", "v").splitlines()[4], "a verdict keeps its marks"
    with pytest.raises(vpbench.InputError, match="Did you mean 'original'"):
        results.showing(names={"orignal": "x"})


@pytest.mark.parametrize("run", ["30", str(ROOT / "results" / "libri-mini")])
def test_the_terminals_leaderboard_fits_80_columns(project, run):
    shown = project.cli("report", run, COLUMNS="80").stdout
    assert max(map(len, shown.splitlines())) <= 80 and "…" not in shown
    assert re.search(r"\d\]†? \([a-z,]+\)", shown) and "\n(a) " in shown


def test_a_piped_row_stays_on_one_line(tmp_path, monkeypatch):
    monkeypatch.delenv("COLUMNS")
    assert Project(tmp_path).cli("report", ROOT / "results" / "demo").stdout.count("knn-vc (") == 1


def test_ranks_outlive_the_resamples(project):
    copy = shutil.copytree(project.folder / "30", project.folder / "copy")
    (copy / "resamples.safetensors").unlink()
    assert vpbench.load_results(copy).text("csv") == (copy / "leaderboard.csv").read_text()
    stored = json.loads((copy / "run.json").read_text())
    for system in stored["systems"].values():
        del system["tests"]
    (copy / "run.json").write_text(json.dumps(stored))
    assert "systems whose intervals overlap share" in vpbench.load_results(copy).text("markdown")


@pytest.mark.parametrize("kind", ["trade-off", "sweeps"])
def test_labels_do_not_collide(project, kind):
    results = vpbench.load_results(project.folder / "30")
    (chart,) = charts(results._datasets, Details(results._run), results._view, kind)
    chart.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in chart.figure.axes[0].texts]
    assert len(boxes) >= 28 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_the_pareto_front():
    places = [(5, 9), (7, 40), (26, 13), (26, 20), (36, 28), (30, 28)]
    assert pareto_front(places, -1) == [(5, 9), (26, 13), (36, 28)]
    assert pareto_front(places, 1) == [(7, 40), (36, 28)]


def test_figures_have_a_papers_width_and_embedded_fonts(project):
    results = vpbench.load_results(project.folder / "2")
    for width, points in (("column", b"244.8"), ("page", b"504")):
        for file in results.save_figures(project.folder / width, width=width)[::2]:
            pdf = file.read_bytes()
            assert (
                b"MediaBox [ 0 0 " + points in pdf and b"FontFile2" in pdf and b"Type3" not in pdf
            )
