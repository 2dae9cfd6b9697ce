"""Writes docs/reference/python from the public modules' docstrings: `make reference`.

It reads the source as text, so it needs no torch and shows annotations as they are written.
Docstrings are in Google's style, and a constant has a `#:` comment above it.
"""

import ast
import copy
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "docs" / "reference" / "python"
MODULES = ["vpbench"] + [f"vpbench.{n}" for n in ("io", "dsp", "models", "training", "testing")]
LISTS = {"Args": "Argument", "Attributes": "Attribute"}
SECTION = re.compile(r"(Args|Attributes|Returns|Yields|Raises|Examples?):\n")
SHOWN_DECORATORS = ("property", "cached_property", "classmethod", "contextmanager")


@dataclass(frozen=True)
class Definition:
    """The statement that defines a name, and the module that it stands in."""

    name: str
    module: str
    node: ast.stmt


@dataclass(frozen=True)
class Docstring:
    """A parsed docstring.

    Attributes:
        markdown: all of it, for the page.
        explained: the names that its `Args:` and `Attributes:` blocks explain.
    """

    markdown: str
    explained: set[str]


@cache
def source(module: str) -> str:
    path = ROOT.joinpath(*module.split("."))
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text()


@cache
def tree(module: str) -> ast.Module:
    return ast.parse(source(module))


def name_of(node: ast.stmt) -> str | None:
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        return node.name
    if isinstance(node, ast.AnnAssign):
        return ast.unparse(node.target)
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return None


def find(module: str, name: str) -> Definition | None:
    """Follows imports within vpbench. None if the name is defined elsewhere."""
    for node in tree(module).body:
        if name in re.findall(r"\w+", name_of(node) or ""):  # also one of `A, B = 1, 2`
            return Definition(name, module, node)
    for line in ast.walk(tree(module)):
        if isinstance(line, ast.ImportFrom) and name in [alias.name for alias in line.names]:
            origin = line.module or ""
            return find(origin, name) if origin.partition(".")[0] == "vpbench" else None
    return None


def public(module: str) -> list[Definition]:
    (names,) = [node for node in tree(module).body if name_of(node) == "__all__"]
    assert isinstance(names, ast.Assign)
    definitions = []
    for name in sorted(ast.literal_eval(names.value), key=str.lower):
        definition = find(module, name)
        assert definition, f"{module}.{name} needs a statement of its own in vpbench"
        definitions.append(definition)
    return definitions


def bases(definition: Definition) -> list[Definition]:
    """The base classes within vpbench, nearest first."""
    assert isinstance(definition.node, ast.ClassDef)
    found = []
    for expression in definition.node.bases:
        if base := find(definition.module, ast.unparse(expression)):
            found += [base, *bases(base)]
    return found


def unnamed_bases(module: str) -> list[Definition]:
    """Base classes that no public module exports, although their members are public."""
    exported = {definition.name for each in MODULES for definition in public(each)}
    found: dict[str, Definition] = {}
    for definition in public(module):
        if isinstance(definition.node, ast.ClassDef):
            found |= {base.name: base for base in bases(definition) if base.name not in exported}
    return list(found.values())


def parse(text: str | None) -> Docstring:
    intro, *sections = SECTION.split(text or "")
    parts, explained = [prose(intro)], set()
    for title, rest in zip(sections[::2], sections[1::2], strict=True):
        # A section ends where the text is no longer indented.
        indented, *after = re.split(r"\n(?=\S)", rest, maxsplit=1)
        body = textwrap.dedent(indented).strip()
        if title in LISTS:
            rows = [f"| {LISTS[title]} | Meaning |", "|---|---|"]
            for entry in re.split(r"\n(?=\S)", body):
                name, _, meaning = " ".join(entry.split()).partition(": ")
                explained.add(name.lstrip("*"))
                meaning = meaning.replace("|", r"\|")
                rows.append(f"| `{name}` | {meaning} |")
            parts.append("\n".join(rows))
        elif title.startswith("Example"):
            parts.append(f"```python\n{body}\n```")
        else:
            parts.append(f"**{title}:** {' '.join(body.split())}")
        parts += map(prose, after)
    return Docstring("\n\n".join(filter(None, parts)), explained)


def prose(text: str) -> str:
    paragraphs = []
    for paragraph in text.strip().split("\n\n"):
        if paragraph.lstrip().startswith(">>>"):
            paragraph = f"```python\n{textwrap.dedent(paragraph)}\n```"
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def comment_above(definition: Definition) -> str:
    words: list[str] = []
    for line in reversed(source(definition.module).splitlines()[: definition.node.lineno - 1]):
        if not line.lstrip().startswith("#:"):
            break
        words.insert(0, line.lstrip().removeprefix("#:").strip())
    return " ".join(words)


def parameters(function: ast.FunctionDef) -> list[str]:
    listed = [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]
    return [each.arg for each in listed if each.arg not in ("self", "cls")]


def without_private(function: ast.FunctionDef) -> ast.FunctionDef:
    """A constructor without the arguments that only the runner gives, which all have defaults."""
    shown = copy.deepcopy(function)
    given = shown.args
    while given.args and given.args[-1].arg.startswith("_"):
        del given.args[-1], given.defaults[-1]
    while given.kwonlyargs and given.kwonlyargs[-1].arg.startswith("_"):
        del given.kwonlyargs[-1], given.kw_defaults[-1]
    return shown


def signature(function: ast.FunctionDef) -> str:
    lines = []
    for decorator in map(ast.unparse, function.decorator_list):
        if decorator in SHOWN_DECORATORS:
            lines.append(f"@{decorator}")
    returns = ast.unparse(function.returns) if function.returns else "None"
    lines.append(f"def {function.name}({ast.unparse(function.args)}) -> {returns}: ...")
    return "\n".join(lines)


def is_public(name: str | None) -> bool:
    if name in (None, "model_config"):  # pydantic's own
        return False
    return name == "__call__" or not str(name).startswith("_")


class Page:
    """The reference of one public module.

    Attributes:
        parts: its blocks of Markdown.
        gaps: each public name, argument or field that no docstring explains.
    """

    def __init__(self, module: str) -> None:
        self.file = FOLDER / f"{module.removeprefix('vpbench.')}.md"
        self.gaps: list[str] = []
        self.parts = [
            "<!-- Written by `make reference` from the docstrings. Edit those instead. -->",
            f"# {module}",
            (ast.get_docstring(tree(module)) or "").split("\n\n")[0],
        ]
        inherited = unnamed_bases(module)
        self.parts.append(", ".join(f"[`{d.name}`](#{d.name.lower()})" for d in public(module)))
        for definition in public(module) + inherited:
            self.parts.append(f"## {definition.name}")
            if definition in inherited:
                self.parts.append("Classes above inherit from this one, which is not exported.")
            path = f"{module}.{definition.name}"
            if isinstance(definition.node, ast.ClassDef):
                self.add_class(definition, path)
            elif isinstance(definition.node, ast.FunctionDef):
                self.add_function([definition.node], path)
            else:
                self.add_constant(definition, path)

    def text(self) -> str:
        """The page, with its code laid out by Ruff."""
        markdown = "\n\n".join(filter(None, self.parts)) + "\n"
        command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(self.file)]
        return subprocess.check_output(command, input=markdown, text=True)

    def add_code(self, code: str) -> None:
        self.parts.append(f"```python\n{code}\n```")

    def add_constant(self, definition: Definition, path: str) -> None:
        self.add_code(ast.unparse(definition.node))
        self.parts.append(comment_above(definition))
        if not self.parts[-1]:
            self.gaps.append(f"{path} has no #: comment")

    def add_function(self, versions: list[ast.FunctionDef], path: str) -> None:
        """`versions` are the function, and then any methods that it overrides."""
        texts = [text for text in map(ast.get_docstring, versions) if text]
        docstring = parse(texts[0] if texts else None)
        self.add_code(signature(versions[0]))
        self.parts.append(docstring.markdown)
        self.require(docstring, parameters(versions[0]), path)

    def add_class(self, definition: Definition, path: str) -> None:
        node = definition.node
        assert isinstance(node, ast.ClassDef)
        ancestors = bases(definition)
        docstring = parse(ast.get_docstring(node))
        parents = ", ".join(map(ast.unparse, node.bases))
        lines = [f"class {node.name}({parents}):" if parents else f"class {node.name}:"]
        needed, methods = [], []
        for member in node.body:
            name = name_of(member)
            if isinstance(member, ast.FunctionDef) and name == "__init__":
                lines.append(textwrap.indent(signature(without_private(member)), "    "))
                needed += parameters(without_private(member))
            elif isinstance(member, ast.FunctionDef) and is_public(name):
                methods.append(member)
            elif name and is_public(name):
                lines.append(f"    {ast.unparse(member)}")
                if comment := comment_above(Definition(name, definition.module, member)):
                    lines[-1] += f"  # {comment}"
                elif not overridden(ancestors, name):
                    needed.append(name)
        self.add_code("\n".join(lines) if len(lines) > 1 else f"{lines[0]} ...")
        self.parts.append(docstring.markdown)
        self.require(docstring, needed, path)
        for method in methods:
            self.parts.append(f"### {node.name}.{method.name}".replace("__", r"\_\_"))
            earlier = overridden(ancestors, method.name)
            versions = [method, *(each for each in earlier if isinstance(each, ast.FunctionDef))]
            self.add_function(versions, f"{path}.{method.name}")

    def require(self, docstring: Docstring, names: list[str], path: str) -> None:
        if not docstring.markdown:
            self.gaps.append(f"{path} has no docstring")
        elif missing := [name for name in names if name not in docstring.explained]:
            self.gaps.append(f"{path} does not explain {', '.join(missing)}")


def overridden(ancestors: list[Definition], name: str) -> list[ast.stmt]:
    found = []
    for ancestor in ancestors:
        assert isinstance(ancestor.node, ast.ClassDef)
        found += [member for member in ancestor.node.body if name_of(member) == name]
    return found


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for page in map(Page, MODULES):
        page.file.write_text(page.text())
        for gap in page.gaps:
            print(gap)
