"""Options that name a model: a local path, or an id on the Hugging Face Hub."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from vpbench.data import retries
from vpbench.files import read_json, write_json
from vpbench.keys import digest
from vpbench.problems import input_error, join_names

PATIENCE_SECONDS = 10
Result = TypeVar("Result")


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

        A download is remembered only once it has every file that the hub lists. While the hub
        cannot be asked, a copy in Hugging Face's own cache is used as it is.

        Args:
            hub_id: the model's id, as `owner/name`.
            cache: the folder of vpbench's cache.

        Returns:
            The model's folder.

        Raises:
            InputError: if the hub does not give all of the model.
        """
        record = cache / "models" / digest(hub_id, self.files)
        earlier, is_whole = _read_record(record)
        if earlier and is_whole:
            return earlier
        revision = earlier.name if earlier else "main"  # a folder is named after its commit
        try:
            sizes = _with_retries(lambda: self._sizes(hub_id, revision))
        except Exception:  # the client's exceptions share no base class
            return earlier or self._fetch(hub_id, revision)
        if not sizes:
            raise input_error(f"the model {hub_id!r} has none of {join_names(self.files)}")
        folder = self._fetch(hub_id, revision)
        if lacking := _lacking(folder, sizes):  # the client takes a file that is there for whole
            folder = Hub(tuple(lacking))._fetch(hub_id, revision, again=True)
        if lacking := _lacking(folder, sizes):
            raise input_error(f"the download of {hub_id!r} lacks {join_names(lacking)}; try again")
        files = [folder / name for name in sizes]
        write_json(record, [str(folder), {str(file): file.stat().st_size for file in files}])
        return folder

    def _sizes(self, hub_id: str, revision: str) -> dict[str, int]:
        """The wanted files that the hub lists, each with its size, or 0 if it gives none."""
        from huggingface_hub import model_info
        from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]

        info = model_info(hub_id, revision=revision, files_metadata=True, timeout=PATIENCE_SECONDS)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
        wanted = filter_repo_objects(sizes, allow_patterns=list(self.files))
        return {name: sizes[name] for name in wanted}

    def _fetch(self, hub_id: str, revision: str, again: bool = False) -> Path:
        from huggingface_hub import snapshot_download

        def attempt() -> str:
            return snapshot_download(
                hub_id, revision=revision, allow_patterns=list(self.files), force_download=again
            )

        try:
            return Path(_with_retries(attempt))
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise input_error(
                f"{hub_id!r} is no local path, and the Hugging Face Hub did not give it: {reason}"
            ) from None


def _read_record(record: Path) -> tuple[Path | None, bool]:
    """The folder of an earlier download whose files are still there, and whether it is whole.

    A record with names but no sizes was written without asking the hub what belongs to the model.
    """
    try:
        folder, files = read_json(record)
        if not (Path(folder).is_dir() and all(Path(file).is_file() for file in files)):
            return None, False
        if isinstance(files, list):
            return Path(folder), False
        return (None, False) if _lacking(Path(folder), files) else (Path(folder), True)
    except (OSError, ValueError, TypeError):
        return None, False


def _lacking(folder: Path, sizes: Mapping[str, int]) -> list[str]:
    """The names of the files that are absent or cut short."""
    names = []
    for name, size in sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size < size:
            names.append(name)
    return names


def _with_retries(request: Callable[[], Result]) -> Result:
    for pause in retries.PAUSES:
        try:
            return request()
        except Exception as error:
            if not _is_temporary(error):
                raise
        time.sleep(pause)
    return request()


def _is_temporary(error: BaseException | None) -> bool:
    """The client may wrap the error that has the server's response in one of its own."""
    while error is not None:
        response = getattr(error, "response", None)
        if response is not None:
            return retries.is_temporary(response.status_code)
        error = error.__cause__
    return False
