"""Each edit to the code of a public module needs a decision about its REVISION.

Run this file as a script to store the new hashes.
"""

import importlib
import json
from pathlib import Path

import pytest

from vpbench.keys import digest
from vpbench.plugins.source import TOOL_MODULES, find_module
from vpbench.plugins.syntax import read_syntax

PINS = Path(__file__).with_name("revisions.json")
# The code behind `vpbench` and `vpbench.io` that decides what a plugin gets and gives.
ELSEWHERE = {
    "vpbench": [
        "plugins/contracts",
        "plugins/evaluation_clips",
        "plugins/functions",
        "plugins/inputs",
    ],
    "vpbench.io": ["data/audio", "data/decoders"],
    "vpbench.models": ["arrays"],
}
MODULES = ("vpbench", *TOOL_MODULES)


def pin_of(module, package=None):
    package = package or find_module("vpbench").parent
    files = [package / f"{name}.py" for name in ELSEWHERE.get(module, [])]
    if module != "vpbench":
        files += sorted((package / module.removeprefix("vpbench.")).glob("[!_]*.py"))
    code = digest([read_syntax(file).hash for file in files])
    return {"revision": importlib.import_module(module).REVISION, "code": code}


@pytest.mark.parametrize("module", MODULES)
def test_the_code_of_a_public_module_is_the_one_that_its_revision_was_decided_for(module):
    assert pin_of(module) == json.loads(PINS.read_text())[module], (
        f"The code of {module} has changed. If any result changes with it, "
        f"raise {module}.REVISION, so that older runs are not ranked with new ones. Then run "
        "`python tests/plugins/test_revisions.py`."
    )


if __name__ == "__main__":
    PINS.write_text(json.dumps({module: pin_of(module) for module in MODULES}, indent=1) + "\n")
