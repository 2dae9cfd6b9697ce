"""The examples of the tutorial, the guides and the reference work."""

import shutil
import sys

from pages import blocks, shell, shrink_the_demo, write_files

import vpbench
from conftest import ROOT
from vpbench.data.audio import read_audio, write_audio
from vpbench.pipeline.resolve.site_file import read_site


def test_the_example_protocol_is_valid(project, shared):
    project.write("protocol.yaml", "".join(blocks("docs/reference/protocol.md", "yaml")[::2]))
    assert list(project.check(data=shared / "corpora")) == ["original", "mcadams", "mcadams-fixed"]


def test_the_full_size_protocol_is_valid_on_data_in_the_published_layouts(project, shared):
    def put(name, rows):
        for i, row in enumerate(rows):
            file = project.folder / name.format(speaker=row["speaker"], i=i)
            file.parent.mkdir(parents=True, exist_ok=True)
            write_audio(file, read_audio(row["path"]))

    rows = {s: [r for r in project.rows if r["split"] == s] for s in ("train", "target", "trial")}
    put("voxceleb1/dev/wav/{speaker}/video/{i}.wav", rows["train"])
    put("voxceleb1/test/wav/{speaker}/video/{i}.wav", rows["trial"])
    put("data_aishell/wav/test/{speaker}/BAC{i}.wav", 3 * rows["target"])
    first, last = rows["trial"][0]["speaker"], rows["trial"][-1]["speaker"]
    others = f"1 {first}/video/1.wav", f"0 {last}/video/{len(rows['trial']) - 1}.wav"
    project.write("voxceleb1/veri_test2.txt", "".join(f"{o} {first}/video/0.wav\n" for o in others))
    project.write("data_aishell/transcript/aishell_transcript_v0.8.txt", "BAC0 甚至 出现\n")
    (project.folder / "LibriSpeech").symlink_to(shared / "corpora" / "LibriSpeech")
    project.write("protocol.yaml", "extends: any-to-any")
    small = ["encoders.scratch.preset=small", "anonymizers.v-cloak.recogniser=tiny"]
    small += [f"utility.{name}.model=tiny" for name in ("wer", "cer")]
    for name in ("ecapa", "resnet", "xvector", "tuned"):
        small += [f"encoders.{name}=null", f"encoders.{name}={{use: ge2e}}"]
    assert len(project.check(data=project.folder, set=small)) == 6


def test_the_tutorial(project):
    shrink_the_demo(project)
    write_files(project, "docs/start/tutorial.md")
    shell(project, "".join(blocks("docs/start/tutorial.md", "sh")))
    assert all(name in (project.folder / "table.tex").read_text() for name in ("speed", "faster"))
    if shutil.which("pdflatex"):
        project.write("paper.tex", blocks("docs/start/tutorial.md", "latex")[0])
        shell(project, "pdflatex -halt-on-error -interaction=nonstopmode paper.tex")
    (code,) = blocks("docs/reference/commands.md", "python")
    shutil.copytree(project.folder / "runs" / "mine", project.folder / "runs" / "other")
    project.write("example.py", code.replace('"seed=1"', '"seed=1", "anonymizers.knn-vc=null"'))
    assert "mcadams" in shell(project, "python example.py")


def test_the_examples_for_those_who_switch(project):
    project.write("scores.txt", "a a1 2\na b1 1\n")
    project.write("trials.txt", "a a1 target\na b1 nontarget\n")
    assert "1 target and 1 non-target" in shell(project, blocks("docs/start/switching.md", "sh")[0])
    for text in blocks("docs/start/switching.md", "yaml") + blocks(
        "docs/built-ins/conversion.md", "yaml"
    ):
        project.write("protocol.yaml", ("" if "extends" in text else "extends: base.yaml\n") + text)
        found = project.problems(
            set=["utility=null"] + ["anonymizers.knn-vc.model=null"] * ("wavlm" in text)
        )
        assert all("there is no '" in line for line in found.splitlines()), found


def test_the_full_size_study_is_valid_with_stand_ins(project, shared):
    project.write("protocol.yaml", "extends: target-robustness")
    small = ["data.train.split=dev-other", "utility=null"]
    small += [f"encoders.{name}.train.batch=8" for name in ("spane", "challenge")]
    for system in ("knn-vc", "private-knn-vc", "private-knn-vc-3-16"):
        small += [f"anonymizers.{system}{s}={{model: null, vocoder: null}}" for s in ("", "-s")]
    assert len(project.check(data=shared / "corpora", set=small)) == 9


def test_the_example_site_file_is_valid(project):
    site = read_site(project.write("site.yaml", blocks("docs/guides/large-runs.md", "yaml")[0]))
    assert site.gpu and site.setup


def test_the_reference_runs_open_and_their_tables_follow_from_their_figures():
    folders = sorted((ROOT / "results").glob("*/"))
    assert [folder.name for folder in folders] == [
        "any-to-any-mini",
        "any-to-any-stability",
        "batch-mean-long",
        "common-voice-zh",
        "demo",
        "libri-mini",
        "libri-mini-gender",
        "ravdess",
        "target-robustness-mini",
        "vpc2024-mini",
    ]
    for folder in folders:
        results = vpbench.load_results(folder)
        assert results.text("csv") == (folder / "leaderboard.csv").read_text()
        assert results.text("latex") == (folder / "leaderboard.tex").read_text()
        for name in results.table_names[1:]:
            assert results.text("markdown", name) == (folder / "tables" / f"{name}.md").read_text()


def test_the_readme_takes_a_function_to_a_verdict(project, shared):
    """LibriSpeech is there already, and a file named `libri-mini` stands in with less work."""
    shrink_the_demo(project)
    (project.folder / "LibriSpeech").mkdir()
    for path in (shared / "corpora" / "LibriSpeech").iterdir():
        (project.folder / "LibriSpeech" / path.name).symlink_to(path)
    project.write(
        "libri-mini",
        f"""
        extends: {ROOT / "protocols" / "libri-mini.yaml"}
        suite: quick-1
        data:
          train: {{first: 2}}
          eval: {{libri: {{enrol: {{first: 1}}, trial: {{first: 1}}, pool: null}}}}
        utility: null
        """,
    )
    write_files(project, "README.md")
    shell(project, blocks("README.md", "sh")[0])
    for name in ("demo", "libri-mini"):
        board = vpbench.load_results(project.folder / "runs" / f"{name}-convert").leaderboard
        assert list(board.system) == ["convert", "original"] and board.status[0] == "ranked"


def test_the_guide_to_labels(project):
    shrink_the_demo(project)
    write_files(project, "docs/guides/labels.md")
    printed = shell(project, blocks("docs/guides/labels.md", "sh")[0])
    assert "gender: f" in printed and "gender UAR" in printed


def test_the_guides_to_sweeps_and_python(project):
    shrink_the_demo(project)
    for page in ("sweeps", "python"):
        write_files(project, f"docs/guides/{page}.md")
    assert "mcadams alpha=0.9" in shell(project, blocks("docs/guides/sweeps.md", "sh")[0])
    assert shell(project, "python example.py").endswith("50.0\n")
    (serve,) = blocks("docs/built-ins/anonymizers.md", "python")
    stream = {"use": "command", "args": [sys.executable, project.write("serve.py", serve).name]}
    assert not project.extend(anonymizers={"s": stream | {"mode": "stream"}}).run().failures
