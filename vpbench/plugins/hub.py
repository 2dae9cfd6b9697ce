"""Options that name a model: a local path, or an id on the Hugging Face Hub."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vpbench.files import read_json, walk, write_json
from vpbench.keys import digest
from vpbench.problems import input_error


@dataclass(frozen=True)
class Hub:
    """Marks a path option that may also be a model's id on the Hugging Face Hub.

    Write `model: Annotated[Path, Hub(("config.json", "*.safetensors"))]`. The plugin always gets
    a local path.

    Attributes:
        files: the patterns of the files to download.
        aliases: short names for hub ids.
    """

    files: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict, hash=False)

    def id_of(self, name: str) -> str | None:
        """Returns the hub id that a name stands for, or None if it cannot be one.

        Args:
            name: as written in the protocol.
        """
        name = self.aliases.get(name, name)
        return name if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) else None

    def download(self, hub_id: str, cache: Path) -> Path:
        """Asks the hub once for each cache, so later runs are offline and keep that revision.

        Args:
            hub_id: the model's id, as `owner/name`.
            cache: the folder of vpbench's cache.

        Returns:
            The model's folder.
        """
        record = cache / "models" / digest(hub_id, self.files)
        try:
            folder, files = read_json(record)
            if all(Path(file).is_file() for file in files):
                return Path(folder)
        except (OSError, ValueError, TypeError):
            pass
        from huggingface_hub import snapshot_download

        try:
            folder = snapshot_download(hub_id, allow_patterns=list(self.files))
        except Exception as error:  # the client's exceptions share no base class
            reason = str(error).strip().partition("\n")[0]
            raise input_error(
                f"{hub_id!r} is no local path, and the Hugging Face Hub did not give it: {reason}"
            ) from None
        write_json(record, [folder, [str(file) for file in walk(Path(folder))]])
        return Path(folder)
