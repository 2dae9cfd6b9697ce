"""Each head's errors on the validation chunks, kept beside the weights for the intervals."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vpbench.files import read_json, write_json

FILE = "validation.json"


def save_errors(folder: Path, ids: Sequence[str], wrong: Mapping[str, Sequence[bool]]) -> None:
    """`ids` has each chunk's utterance."""
    write_json(folder / FILE, {"ids": ids, "wrong": wrong})


def load_errors(folder: Path) -> tuple[list[str], dict[str, list[bool]]]:
    """Empty for a fit that did not use our loop."""
    saved = read_json(folder / FILE) if (folder / FILE).exists() else {"ids": [], "wrong": {}}
    return saved["ids"], saved["wrong"]
