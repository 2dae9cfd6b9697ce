"""The names of the files in a run folder."""

import re

from vpbench.keys import digest


def file_name(name: str) -> str:
    """A name as one part of a path. Two names never meet, even where case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:40].lstrip('-')}~{digest(name)[:6]}"


def path_of(folder: str, system: str, *parts: str) -> str:
    return f"{folder}/{file_name(system)}/{'.'.join(map(file_name, parts))}.csv"
