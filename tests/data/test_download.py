"""`vpbench data fetch`, against a server on loopback."""

import hashlib
import io
import random
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from rich.console import Console
from torchaudio.datasets.librispeech import _CHECKSUMS

import vpbench
from vpbench.data import download, retries

FILES = {
    "LibriSpeech/SPEAKERS.TXT": b"61 | M | test-clean",
    "LibriSpeech/test-clean/61/1/61-1-0.flac": random.Random(0).randbytes(300_000),
}


def packed(files):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as opened:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            opened.addfile(member, io.BytesIO(content))
    return archive.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers["Range"][6:-1]) * server.resumes
        server.starts.append(start)
        if server.errors:
            return self.send_error(server.errors.pop())
        if self.path != "/test-clean.tar.gz":
            return self.send_error(404)
        self.send_response(206 if server.resumes else 200)
        self.send_header("Content-Length", len(server.archive) - start)
        self.end_headers()
        self.wfile.write(server.archive[start : server.breaks_at])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(retries, "PAUSES", (0, 0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.errors = []
        server.archive, server.starts, server.resumes, server.breaks_at = (
            packed(FILES),
            [],
            True,
            None,
        )
        monkeypatch.setitem(
            download.SHA256, "test-clean", hashlib.sha256(server.archive).hexdigest()
        )
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.fetch = lambda subset="test-clean": download.fetch_librispeech(
            [subset], tmp_path, server.url, Console(quiet=True)
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_goes_on_and_a_whole_one_is_kept(server, tmp_path, resumes):
    server.breaks_at, server.resumes = 100_000, resumes
    with pytest.raises(OSError, match="Repeat the command"):
        server.fetch()
    assert not (tmp_path / "LibriSpeech" / "test-clean").exists()
    server.breaks_at, server.starts = None, []
    server.fetch()
    server.fetch()
    assert server.starts == [100_000 * resumes]
    assert {name: (tmp_path / name).read_bytes() for name in FILES} == FILES
    assert not list(tmp_path.rglob("*.gz"))


def test_another_archive_or_none_is_refused(server, project):
    server.archive = packed(FILES | {"../escaped": b""})
    done = project.cli("data", "fetch", "librispeech", "test-clean", "--mirror", server.url)
    assert done.returncode == 1 and "wrong checksum" in done.stderr
    assert not [*project.folder.rglob("*.gz"), *project.folder.rglob("*.flac")]
    with pytest.raises(OSError, match="404"):
        server.fetch("dev-other")
    with pytest.raises(vpbench.InputError, match="Did you mean 'test-clean'"):
        server.fetch("test_clean")


def test_a_servers_passing_trouble_is_waited_out(server, tmp_path):
    server.errors = [503, 429, 500]
    server.fetch()
    assert {name: (tmp_path / name).read_bytes() for name in FILES} == FILES


def test_the_checksums_are_torchaudios():
    theirs = {url.rpartition("/")[2].removesuffix(".tar.gz"): s for url, s in _CHECKSUMS.items()}
    assert theirs == download.SHA256


def test_libri_mini_keeps_only_its_lists_and_can_be_completed(server, tmp_path, monkeypatch):
    chapter = "LibriSpeech/test-clean/61/1/61-1"
    kept = FILES | {f"{chapter}.trans.txt": b"61-1-0 A"}
    rest = {f"{chapter}-1.flac": b"x", "LibriSpeech/test-clean/61/2/61-2.trans.txt": b"x"}
    server.archive = packed(kept | rest)
    monkeypatch.setitem(download.SHA256, "test-clean", hashlib.sha256(server.archive).hexdigest())

    def fetch_part():
        quiet = Console(quiet=True)
        download.fetch_librispeech(["test-clean"], tmp_path, server.url, quiet, {"61-1-0"})

    def present():
        return {name for name in kept | rest if (tmp_path / name).exists()}

    fetch_part()
    fetch_part()
    assert present() == set(kept) and len(server.starts) == 1 and not list(tmp_path.rglob("*.gz"))
    server.fetch()
    assert present() == set(kept | rest) and not list(tmp_path.rglob(download.PART))


def test_libri_mini_lies_in_the_subsets_that_are_fetched_for_it(shared):
    files = (shared / "corpora" / "LibriSpeech").glob("*/*/*/*.flac")
    assert {file.parts[-4] for file in files} == set(download.LIBRI_MINI)
