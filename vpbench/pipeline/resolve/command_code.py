"""Finds the code behind a command line, as far as reading can tell, and says where it cannot."""

import glob
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from vpbench.pipeline.resolve.file_hashes import CODE
from vpbench.plugins.syntax import read_syntax
from vpbench.problems import InputError

PYTHON_MODULE = re.compile(r"python[\d.]*(?: -[XW] \S+| -\w+)*? -\w*?m ?([A-Za-z_][\w.]*)")
INLINE_FLAG = re.compile(r"-[a-z]*[ce]|--eval")  # as in bash -lc, python -c and perl -e
RUNS_OTHER_CODE = re.compile(r"sys\.path|addsitedir|importlib|runpy|subprocess|os\.system")
#: Programs that find their code by themselves.
LAUNCHERS = {
    *("docker", "podman", "apptainer", "singularity", "ssh", "srun"),
    *("conda", "mamba", "micromamba", "pixi", "poetry", "pipx", "uv", "uvx"),
    *("make", "npm", "npx", "cargo", "go", "java", "matlab"),
}
#: Programs that only start the one that their arguments name.
WRAPPERS = ("env", "nice", "timeout", "taskset", "stdbuf")


class CommandCode:
    """The files and folders that a command's output may depend on.

    Args:
        words: the program, as it was found, and its arguments.
        folder: where it runs.
        python_path: the PYTHONPATH that it gets.

    Attributes:
        paths: the files and folders that were found.
        doubt: the first thing that it runs and that cannot be followed, or "".
    """

    def __init__(self, words: Sequence[str], folder: Path, python_path: str = "") -> None:
        self.paths: set[Path] = set()
        self.doubt = ""
        self.roots = [folder, *(folder / part for part in python_path.split(os.pathsep) if part)]
        program = Path(words[0])
        self._add_program(program)
        for before, word in pairwise(words):
            if program.name in WRAPPERS and (wrapped := shutil.which(word)):
                self._add_program(Path(wrapped))
            if INLINE_FLAG.fullmatch(before) and re.search(r"[\s;]", word):
                self._suspect(f"the code after {before}")
                self._read_text(word, folder)
            elif name := word.rpartition("=")[2]:
                self._add(folder / name)
                if word.startswith("PYTHONPATH="):
                    self.roots += [folder / part for part in name.split(os.pathsep)]
        self._add_run_modules(" ".join(words))

    def _suspect(self, what: str) -> None:
        self.doubt = self.doubt or what

    def _add_program(self, program: Path) -> None:
        if program.name in LAUNCHERS:
            self._suspect(program.name)
        if not program.name.startswith("python"):  # which may be a version manager's shell script
            self._add(program)

    def _add(self, path: Path) -> None:
        path = Path(os.path.normpath(path))
        if path in self.paths or not (os.path.isfile(path) or os.path.isdir(path)):
            return
        self.paths.add(path)
        if path.is_dir():
            self._add(path / "__main__.py")  # for what that imports from elsewhere
        elif os.access(path, os.R_OK):
            with path.open("rb") as file:
                is_script = file.read(2) == b"#!"
            if path.suffix == ".py":
                self._read_python(path)
            elif is_script or path.suffix in CODE:
                self._suspect(path.name)
                self._read_text(path.read_text(errors="replace"), path.parent)

    def _read_python(self, file: Path) -> None:
        if RUNS_OTHER_CODE.search(file.read_text(errors="replace")):
            self._suspect(file.name)
        try:
            imports = read_syntax(file).imports
        except InputError:  # it may be for another version of Python
            self._suspect(file.name)
            return
        if file.parent not in self.roots and not (file.parent / "__init__.py").exists():
            self.roots.append(file.parent)
        for level, name in imports:
            self._add_module(name, file.parents[level - 1 : level] if level else self.roots)

    def _read_text(self, text: str, beside: Path) -> None:
        """Takes each word of a script in any language for a file's name, if there is one."""
        text = re.sub(r"(?m)>+\s*\S+|^\s*#.*", " ", text)  # where output goes, and comments
        for before, word in pairwise(["", *re.findall(r"[^\s;&|()<'\"=,]+", text)]):
            if before in ("cd", "PYTHONPATH"):
                self.roots += [self.roots[0] / part for part in word.split(os.pathsep)]
            elif before in ("import", "from"):
                self._add_module(word, self.roots)
            else:
                own = re.sub(r"^(\$\{?\w+\}?)?/", "", word)  # as in $(dirname $0)/convert.py
                for file in (beside / own, *(root / word for root in self.roots)):
                    if os.path.isfile(file) or os.path.isfile(file / "__main__.py"):
                        self._add(file)
        self._add_run_modules(text)

    def _add_run_modules(self, text: str) -> None:
        for name in PYTHON_MODULE.findall(text):
            if not self._add_module(f"{name}.__main__", self.roots):
                self._suspect(f"the module {name}")

    def _add_module(self, name: str, roots: Sequence[Path]) -> bool:
        """Adds the module and the packages above it. Returns whether any lies in those folders."""
        files = []
        for path in roots:
            for part in filter(str.isidentifier, name.split(".")):
                path = path / part
                files += [path / "__init__.py", path.with_suffix(".py")]
        found = list(filter(os.path.isfile, files))
        for file in found:
            self._add(file)
        return bool(found)


def remove_old_bytecode(files: Iterable[str]) -> None:
    """Removes the bytecode of each Python file that has changed since it was compiled.

    The program's own Python would still use it after an edit of equal size within one second.
    """
    for file in map(Path, files):
        if file.suffix != ".py":
            continue
        for bytecode in file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*.pyc"):
            with suppress(OSError):
                if bytecode.stat().st_mtime_ns <= file.stat().st_ctime_ns:
                    bytecode.unlink()
