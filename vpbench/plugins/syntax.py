"""Reads a Python file without running it: what it imports, and a hash of what it does."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from vpbench.files import sha256
from vpbench.keys import digest
from vpbench.problems import SourceLocation, input_error

LOOKS_FOR_CODE = re.compile(
    rb"sys\.path|addsitedir|import_module|__import__|spec_from_file_location|hub\.load\("
)
# The last is in the file of a pickled plugin, whose own code cannot be seen there.
NAMES_LABELS = re.compile(rb"\.labels\b|\.label\(|[\"']labels[\"']|load_object")


@dataclass(frozen=True)
class Syntax:
    """What we know of one file of code.

    Attributes:
        hash: of its syntax tree, so comments, docstrings and formatting do not change it.
        imports: the number of leading dots and the dotted name of each thing that it imports.
            `vpbench.NeuralEncoder` after a plain `import vpbench` counts as an import too.
        looks_for_code: whether it may import more than that, as after `sys.path.insert`.
        names_labels: whether it may read the labels of an utterance.
    """

    hash: str
    imports: tuple[tuple[int, str], ...] = ()
    looks_for_code: bool = False
    names_labels: bool = False


def read_syntax(file: Path) -> Syntax:
    """Raises InputError, with the line, if the file is not valid Python."""
    if file.suffix != ".py":  # a compiled extension
        return Syntax(sha256(file))
    return syntax_of(str(file), file.read_bytes())


@lru_cache(maxsize=4096)
def syntax_of(file: str, code: bytes) -> Syntax:
    """The same for code that has been read already."""
    try:
        tree = ast.parse(code, file)
    except (SyntaxError, ValueError) as error:
        location = SourceLocation(file, getattr(error, "lineno", None))
        raise input_error(f"this is not valid Python: {error.args[0]}", location) from None
    statements = _import_statements(tree)
    imports = []
    for statement in statements:
        level = statement.level if isinstance(statement, ast.ImportFrom) else 0
        imports += [(level, _full_name(statement, alias)) for alias in statement.names]
    imports += [(0, name) for name in _attributes_of_vpbench(tree, statements)]
    hints = (bool(pattern.search(code)) for pattern in (LOOKS_FOR_CODE, NAMES_LABELS))
    return Syntax(_tree_hash(tree), tuple(imports), *hints)


def _tree_hash(tree: ast.AST) -> str:
    """Unlike `ast.dump`, it leaves out empty fields, which new versions of Python keep adding."""
    words: list[object] = []
    nodes = [tree]
    for node in nodes:
        words.append(type(node).__name__)
        if isinstance(node, ast.Constant):
            words.append(ascii(node.value))
            continue
        for name, value in ast.iter_fields(node):
            if value is None or value == []:
                continue
            items = value if isinstance(value, list) else [value]
            if name == "body":
                items = [item for item in items if not _is_docstring(item)]
            if not items:
                continue
            words += [name, len(items)]
            for item in items:
                if isinstance(item, ast.AST):
                    nodes.append(item)
                words.append([] if isinstance(item, ast.AST) else item)
    return digest(words)


def _is_docstring(node: object) -> bool:
    """Any text that stands alone as a statement, since it does nothing."""
    if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        return False
    return isinstance(node.value.value, str)


def _import_statements(tree: ast.AST) -> list[ast.Import | ast.ImportFrom]:
    """At any depth, except those that only a type checker follows."""
    found: list[ast.Import | ast.ImportFrom] = []
    todo = [tree]
    while todo:
        node = todo.pop()
        if isinstance(node, ast.Import | ast.ImportFrom):
            found.append(node)
        elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            negated = isinstance(node.test, ast.UnaryOp)
            todo += node.body if negated else node.orelse
        elif not isinstance(node, ast.expr):
            todo += ast.iter_child_nodes(node)
    return found


def _full_name(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    if isinstance(statement, ast.ImportFrom) and statement.module:
        return f"{statement.module}.{alias.name}"
    return alias.name


def _attributes_of_vpbench(
    tree: ast.AST, statements: list[ast.Import | ast.ImportFrom]
) -> list[str]:
    """The full names of expressions such as `vb.dsp.unit` after `import vpbench as vb`."""
    meanings = {}
    for statement in statements:
        for alias in statement.names:
            name = _full_name(statement, alias)
            if name.partition(".")[0] != "vpbench":
                continue
            if isinstance(statement, ast.Import) and not alias.asname:
                meanings["vpbench"] = "vpbench"
            else:
                meanings[alias.asname or alias.name] = name
    found = set()
    for node in ast.walk(tree):
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if attributes and isinstance(node, ast.Name) and node.id in meanings:
            found.add(".".join([meanings[node.id], *attributes]))
    return sorted(found)
