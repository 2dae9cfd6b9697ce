"""Each head's errors on the validation chunks, kept beside the weights for the intervals."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vpbench.files import read_json, write_json

FILE = "validation.json"


def save_errors(folder: Path, ids: Sequence[str], wrong: Mapping[str, Sequence[bool]]) -> None:
    """Saves each chunk's utterance id, and for each head whether it got the chunk wrong."""
    write_json(folder / FILE, {"ids": ids, "wrong": wrong})


def load_errors(folder: Path) -> tuple[list[str], dict[str, list[bool]]]:
    """What `save_errors` saved. Both parts are empty for a fit that did not use our loop."""
    if not (folder / FILE).exists():
        return [], {}
    saved = read_json(folder / FILE)
    return saved["ids"], saved["wrong"]
