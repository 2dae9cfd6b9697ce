"""A program that stays running, and is given one utterance after another on its standard input."""

import contextlib
import os
import select
import subprocess
import sys
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

SECONDS_TO_END = 5


class RunningProgram:
    """Starts the program. It ends with this object, or else with the worker process.

    Args:
        words: the program and its arguments.
        folder: where it runs.
        env: its whole environment.
        errors: an open file for its error output.
    """

    def __init__(
        self, words: Sequence[str], folder: Path, env: Mapping[str, str], errors: IO[bytes]
    ) -> None:
        self.process = subprocess.Popen(
            words, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        )
        self.stop = weakref.finalize(self, _stop, self.process)

    def ask(self, request: str, answer: str, seconds: float) -> str:
        """Sends a line, and waits until the program prints `answer`.

        Returns what went wrong, if anything did. All else that it prints goes to the run's log.
        """
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):  # then its output ends too
            self.process.stdin.write(request.encode() + b"\n")
            self.process.stdin.flush()
        wanted, heard, deadline = answer.encode(), b"", time.monotonic() + seconds
        while wanted not in heard:
            left = max(0.0, deadline - time.monotonic())
            if not left or not select.select([self.process.stdout], [], [], left)[0]:
                self.process.kill()
                return f"did not print the output's path and flush it within {seconds:g} s"
            more = os.read(self.process.stdout.fileno(), 1 << 16)
            if not more:
                self.stop()
                return f"ended with status {self.process.returncode} before it had answered"
            sys.stdout.write(more.replace(wanted + b"\n", b"").decode(errors="replace"))
            heard = heard[-len(wanted) :] + more
        return ""


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        process.communicate(timeout=SECONDS_TO_END)  # which closes its input
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
