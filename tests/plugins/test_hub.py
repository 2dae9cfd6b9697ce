"""Model downloads, by Hugging Face's own client from a hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "model.bin": b"weights" * 100}
DOWNLOAD = """\
import sys, pathlib, vpbench
print(vpbench.Hub(("config.json", "*.bin")).download("lab/model", pathlib.Path(sys.argv[1])))
"""


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer())

    def answer(self):
        path = self.path.partition("?")[0]
        name = path.rpartition("/")[2]
        status, body = 200, FILES.get(name, b"")
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": n, "size": len(b), "oid": n} for n, b in FILES.items()
            ]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/models/"):
            listed = [{"rfilename": n, "size": len(b)} for n, b in FILES.items()]
            body = json.dumps({"id": "lab/model", "sha": COMMIT, "siblings": listed}).encode()
            if self.server.errors:
                status = self.server.errors.pop()
        elif name in self.server.withheld or not body:
            status = 403
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.errors, server.withheld = [], set()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_CACHE": str(tmp_path / "hf" / "hub"),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }

        def download(**changes):
            words = [sys.executable, "-c", DOWNLOAD, tmp_path / "cache"]
            done = subprocess.run(words, env=environment | changes, capture_output=True, text=True)
            if done.returncode:
                return None
            return {file.name: file.read_bytes() for file in Path(done.stdout.strip()).iterdir()}

        server.download = download
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_servers_passing_trouble_is_waited_out_and_later_runs_are_offline(hub):
    hub.errors = [502, 503]
    assert hub.download() == FILES
    hub.errors = [500]
    assert hub.download() == FILES and hub.errors


def test_an_incomplete_download_is_not_remembered(hub):
    hub.withheld = {"model.bin"}
    assert hub.download() is None
    hub.download(HF_HUB_OFFLINE="1")  # the client may then hand over what it has
    hub.withheld = set()
    assert hub.download() == FILES


def test_a_file_that_was_cut_short_is_fetched_again(hub, tmp_path):
    hub.download()
    next(tmp_path.rglob("model.bin")).write_bytes(b"w")
    assert hub.download() == FILES
