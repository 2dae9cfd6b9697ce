"""A worker's temporary folder. It may hold clear recordings, so it must not outlive the worker."""

import fcntl
import os
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from vpbench.keys import digest

# Machines may share the folder for temporary files, and yet not see each other's locks.
# The name is short, since a socket within the folder may have a path of about 100 characters.
PREFIX = f"vpbench-{digest(socket.gethostname())[:4]}"


class TemporaryFolder:
    """A folder that only this user can read. It is locked while this process lives."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix=PREFIX)
        self._lock = os.open(self.path, os.O_RDONLY)
        with suppress(OSError):  # where there are no locks, `remove_abandoned` gets none either
            fcntl.flock(self._lock, fcntl.LOCK_SH)

    def close(self) -> None:
        remove(self.path)
        os.close(self._lock)


def remove(folder: str) -> None:
    """Renames it first, so that a program that is still running can add nothing to it."""
    with suppress(OSError):
        os.rename(folder, f"{folder}-old")
        shutil.rmtree(f"{folder}-old", ignore_errors=True)


def remove_abandoned() -> None:
    """Removes the folders of runs that were killed together with their workers."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                # An empty one may be new, and about to be locked.
                if os.fstat(descriptor).st_uid == os.getuid() and os.listdir(descriptor):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
            finally:
                os.close(descriptor)
