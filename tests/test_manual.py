"""The manual's examples run, and its links lead somewhere."""

import re

import vpbench
from conftest import ROOT, figure


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_plugin_examples_run(project):
    for code in blocks("docs/plugins.md", "python"):
        project.write(code.split()[1], code)  # each starts with "# name.py"
    results = project.extend(
        anonymizers={"quiet": "quiet.py:halve", "tilt": "tilt.py:Tilt"},
        encoders={"pooled": "pooled.py:Pooled"},
        attackers={"grl": {"use": "grl", "encoder": "pooled"}},
    ).run()
    assert not results.failures
    clear, quiet, tilt = (
        figure(results, system, "deid_eer", "lazy") for system in ("original", "quiet", "tilt")
    )
    assert abs(quiet - clear) < 1 and tilt > clear + 10
    assert figure(results, "tilt", "unlink_eer", "grl") > 0


def test_the_example_protocol_is_valid(project, shared):
    project.write("protocol.yaml", blocks("docs/protocol.md", "yaml")[0])
    assert list(project.check(data=shared / "corpora")) == ["original", "mcadams", "mcadams-fixed"]


def test_links():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub("[`']", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_reference_runs_open_and_their_tables_follow_from_their_figures():
    folders = sorted((ROOT / "results").iterdir())
    assert [folder.name for folder in folders] == ["demo", "libri-mini"]
    for folder in folders:
        assert vpbench.load_results(folder).text("csv") == (folder / "leaderboard.csv").read_text()
