"""`vpbench plugin new`: a package with one anonymizer, its test and a protocol."""

import keyword
import re
import sys
from pathlib import Path

from vpbench.files import check_writable
from vpbench.plugins.registry import registered
from vpbench.plugins.source import find_module
from vpbench.problems import input_error

TEMPLATE = Path(__file__).parent / "template"


def new_plugin(name: str, parent: Path) -> Path:
    """Writes the folder `name` in `parent`, and returns it."""
    module, folder = name.lower().replace("-", "_"), parent / name
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]{0,48}[A-Za-z0-9])?", name):
        raise input_error(
            f"{name!r} is no name for a package: use up to 50 letters, digits, - and _"
        )
    if folder.exists():
        raise input_error(f"{folder} exists already")
    taken = keyword.iskeyword(module) or module in sys.stdlib_module_names or find_module(module)
    if taken or name in ("original", "protocol", *registered("anonymizer")):
        raise input_error(f"the name {name!r} is taken here, by Python, a package or a plugin")
    check_writable(folder, "NAME")
    words = {
        "NAME": name,
        "MODULE": module,
        "CLASS": module.title().replace("_", "") + "Anonymizer",
    }

    def filled(text: str) -> str:
        return re.sub("@(NAME|MODULE|CLASS)@", lambda match: words[match[1]], text)

    folder.mkdir(parents=True)
    for file in TEMPLATE.glob("*.in"):
        text = filled(file.read_text(encoding="utf-8"))
        (folder / file.stem.replace("MODULE", module)).write_text(text, encoding="utf-8")
    return folder
