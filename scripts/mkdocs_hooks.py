"""Brings the tables of results/ into the manual's site, under runs/, and the examples.

The pages link to them where they lie in the repository, which is outside what MkDocs builds.
"""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

RESULTS = Path(__file__).parent.parent / "results"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for pattern in ("*/leaderboard.md", "*/tables/*.md", "*/timings.csv"):
        for table in sorted(RESULTS.glob(pattern)):
            address = f"runs/{table.relative_to(RESULTS).as_posix()}"
            files.append(File.generated(config, address, abs_src_path=str(table)))
    for example in sorted(RESULTS.with_name("examples").glob("*.ipynb")):
        files.append(File.generated(config, f"examples/{example.name}", abs_src_path=str(example)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    markdown = markdown.replace("](../../examples/", "](../examples/")
    return markdown.replace("](../../results/", "](../runs/")
