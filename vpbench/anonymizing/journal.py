"""What has been written to a folder, and with which secret seed, so that the work can resume."""

import os
import secrets
from pathlib import Path

from vpbench.files import file_state, read_json, write_json
from vpbench.keys import digest

SIZE_AND_TIME = slice(2)  # of a `file_state`


def secret_seed() -> int:
    return secrets.randbits(128)


class Journal:
    """The record of one output folder. It lies in the cache, since the folder may be published.

    Attributes:
        seed: the secret for that folder. A folder that was emptied gets a new one.
        written: by each output's path, a hash of how it was made, and the state of its file.
    """

    def __init__(self, cache: Path, destination: Path) -> None:
        folder = cache / "secrets"
        folder.mkdir(mode=0o700, exist_ok=True)
        self.file = folder / digest(str(destination.resolve()))
        self.seed, self.written = secret_seed(), dict[str, list[object]]()
        if self.file.exists():
            seed, written = read_json(self.file)
            if not written or any(map(os.path.exists, written)):
                self.seed, self.written = seed, written
        self.save()

    def has(self, output: Path, recipe: str) -> bool:
        """Whether that file was made in that way, and is untouched since."""
        return output.is_file() and self.written.get(str(output.resolve())) == _entry(
            output, recipe
        )

    def add(self, output: Path, recipe: str) -> None:
        self.written[str(output.resolve())] = _entry(output, recipe)

    def save(self) -> None:
        write_json(self.file, [self.seed, self.written])


def _entry(output: Path, recipe: str) -> list[object]:
    return [recipe, *file_state(output)[SIZE_AND_TIME]]
