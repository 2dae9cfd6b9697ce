"""Downloads LibriSpeech."""

import http.client
import os
import shutil
import tarfile
import time
import urllib.error
import urllib.request
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from vpbench.data import retries
from vpbench.files import check_writable, sha256, walk
from vpbench.problems import Problems, suggestion

OPENSLR = "https://www.openslr.org/resources/12"
SHA256 = {
    "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    "dev-other": "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365",
    "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    "test-other": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
    "train-clean-100": "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2",
    "train-clean-360": "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf",
    "train-other-500": "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2",
}
PATIENCE_SECONDS = 60
#: The subsets that libri-mini's lists draw on.
LIBRI_MINI = ("test-clean", "test-other", "dev-other", "train-clean-100")
#: The file that marks a folder which holds only a part of its subset.
PART = "ONLY-A-PART.txt"


class DownloadError(OSError):
    """A download failed, or gave a file with the wrong checksum."""


def fetch_librispeech(
    subsets: Sequence[str],
    data: Path,
    mirror: str,
    console: Console,
    only: Collection[str] | None = None,
) -> None:
    """Downloads subsets into `data`/LibriSpeech. A subset's folder appears only when it is ready.

    With `only`, it keeps just those utterances, and marks the folder as a part of its subset.
    """
    problems = Problems()
    for subset in subsets:
        if subset not in SHA256:
            problems.add(f"LibriSpeech has no subset {subset!r}.{suggestion(subset, SHA256)}")
    if not mirror.startswith(("http://", "https://")):
        problems.add(f"--mirror {mirror}: write an address that starts with https://")
    root = data / "LibriSpeech"
    with problems.collect():
        check_writable(root, "--data")
    problems.raise_any()
    work = root / ".downloads"
    work.mkdir(parents=True, exist_ok=True)
    for subset in subsets:
        with FileLock(work / f"{subset}.lock"):
            is_part = (root / subset / PART).exists()
            if (root / subset).exists() and (only is not None or not is_part):
                console.print(f"{root / subset} is there already, and is left as it is.")
                continue
            archive = work / f"{subset}.tar.gz"
            _download(f"{mirror.rstrip('/')}/{archive.name}", archive, console)
            if sha256(archive) != SHA256[subset]:
                archive.unlink()
                raise DownloadError(f"{archive.name} has the wrong checksum, and was removed")
            _unpack(archive, work / subset, root, subset, only)
            archive.unlink()
            console.print(f"{root / subset} is ready.")


def _download(url: str, file: Path, console: Console) -> None:
    """Goes on from what `file` holds, and gives up after several attempts that bring nothing."""
    file.touch()
    most, pauses = file.stat().st_size, list(retries.PAUSES)
    while True:
        try:
            return _append(url, file, console)
        except urllib.error.HTTPError as error:
            if error.code == 416:  # there is nothing beyond what we have
                return
            if not retries.is_temporary(error.code):
                raise DownloadError(f"{url}: {error}") from None
            reason = str(error)
        except (OSError, http.client.HTTPException) as error:
            reason = str(error)
        if file.stat().st_size > most:
            most, pauses = file.stat().st_size, list(retries.PAUSES)
        elif pauses:
            time.sleep(pauses.pop(0))
        else:
            raise DownloadError(f"{url}: {reason}. Repeat the command to go on from here")


def _append(url: str, file: Path, console: Console) -> None:
    request = urllib.request.Request(url, headers={"Range": f"bytes={file.stat().st_size}-"})
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with (
        urllib.request.urlopen(request, timeout=PATIENCE_SECONDS) as response,
        file.open("ab" if response.status == 206 else "wb") as output,
        Progress(*columns, console=console, transient=True) as progress,
    ):
        total = output.tell() + response.length if response.length else None
        task = progress.add_task(file.name, total=total, completed=output.tell())
        while block := response.read(1 << 16):
            progress.advance(task, output.write(block))
        if total and output.tell() < total:
            raise ConnectionError("the connection broke off")


def _unpack(
    archive: Path, scratch: Path, root: Path, subset: str, only: Collection[str] | None
) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    with tarfile.open(archive) as opened:
        opened.extractall(scratch, None if only is None else _members(opened, only), filter="data")
    for notes in (scratch / root.name).glob("*.TXT"):
        if not (root / notes.name).exists():
            notes.rename(root / notes.name)
    unpacked, folder = scratch / root.name / subset, root / subset
    unpacked.mkdir(parents=True, exist_ok=True)
    if only is not None:
        (unpacked / PART).write_text(f"`vpbench data fetch librispeech {subset}` gets the rest.\n")
    if folder.exists():  # a part, beside which the user may have put files
        for file in walk(unpacked):
            os.renames(file, folder / file.relative_to(unpacked))
        (folder / PART).unlink()
    else:
        unpacked.rename(folder)
    shutil.rmtree(scratch, ignore_errors=True)


def _members(archive: tarfile.TarFile, only: Collection[str]) -> Iterator[tarfile.TarInfo]:
    """Those utterances, the transcripts of their chapters, and the corpus's notes."""
    names = {f"{name}.flac" for name in only}
    names |= {f"{name.rpartition('-')[0]}.trans.txt" for name in only}
    for member in archive:
        if member.name.endswith(".TXT") or member.name.rpartition("/")[2] in names:
            yield member
