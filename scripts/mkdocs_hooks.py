"""Brings the tables of results/ into the manual's site, under runs/.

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
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace("](../../results/", "](../runs/")
