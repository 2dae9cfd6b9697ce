"""The names of the files in a run folder."""

import re

from vpbench.keys import digest


def file_name(name: str) -> str:
    """Returns a name as one part of a path. Two names never collide, even where case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:40].lstrip("-")
    return f"{readable}~{digest(name)[:6]}"


def path_of(folder: str, system: str, *parts: str) -> str:
    """Returns the path of a system's CSV file in a run folder, as folder/system/part.part.csv."""
    stem = ".".join(file_name(part) for part in parts)
    return f"{folder}/{file_name(system)}/{stem}.csv"
