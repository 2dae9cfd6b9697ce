"""A table of plain text cells, written for the terminal, Markdown or LaTeX. Text stays text."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

T = TypeVar("T")

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # or \\ takes them as arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}
GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
LATEX |= {chr(0x3B1 + i): f"$\\{name}$" for i, name in enumerate(GREEK.split()) if name != "o"}
# What pdflatex sets with no package: these, and a Latin letter with one of these accents.
PLAIN_LETTERS = "ßøØæÆœŒłŁ\u2013\u2014\u2018\u2019\u201c\u201d\u00d7°"
PLAIN_ACCENTS = "[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]"


@dataclass
class Table:
    """`align` has an l or an r for each column. `bold` and `values` are by row and column, and
    the values are what the page sorts by."""

    title: str
    header: list[str]
    align: str
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)
    values: dict[tuple[int, int], float] = field(default_factory=dict)

    def _cells(self, escape: Callable[[str], T], bold: Callable[[T], T]) -> list[list[T]]:
        """The header, and then the rows."""
        return [
            [
                bold(escape(text)) if (i, j) in self.bold else escape(text)
                for j, text in enumerate(row)
            ]
            for i, row in enumerate((self.header, *self.rows), -1)
        ]

    def show(self, console: Console) -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        widths = self._widths(console.width - 2 * len(self.header))
        for name, side, width in zip(self.header, self.align, widths, strict=True):
            justify: JustifyMethod = "left" if side == "l" else "right"
            table.add_column(Text(name), justify=justify, width=width, overflow="fold")
        for row in self._cells(Text, lambda text: Text(text.plain, "bold"))[1:]:
            table.add_row(*row)
        console.print(Text(self.title, "bold"), "", table, "", sep="\n")
        for note in self.notes:
            console.print(Text(_one_line(note)))

    def _widths(self, room: int) -> list[int]:
        """In a narrow terminal, columns wrap between words, and those that gain most go first."""
        columns = list(zip(self.header, *self.rows, strict=True))
        widths = [max(map(cell_len, column)) for column in columns]
        least = [max(map(cell_len, " ".join(column).split()), default=1) for column in columns]
        for i in sorted(range(len(widths)), key=lambda i: least[i] - widths[i]):
            widths[i] = max(least[i], widths[i] - max(0, sum(widths) - room))
        return widths

    def markdown(self) -> str:
        rule = ["---" if side == "l" else "--:" for side in self.align]
        header, *rows = self._cells(markdown_text, "**{}**".format)
        lines = [f"**{markdown_text(self.title)}**", ""]
        lines += [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([*lines, "", *(f"- {markdown_text(note)}" for note in self.notes), ""])

    def latex(self) -> str:
        cells = self._cells(latex_text, r"\textbf{{{}}}".format)
        header, *rows = (" & ".join(row) + r" \\" for row in cells)
        lines = [
            r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit.",
            r"\begin{table*}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex_text(self.title)}}}\smallskip",
            r"\sbox0{" + rf"\begin{{tabular}}{{{self.align}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
            r"\usebox0",
            r"\par\smallskip\raggedright",
            *(latex_text(note) + r"\par" for note in self.notes),
            r"\end{table*}",
        ]
        return "\n".join([*lines, ""])


def markdown_text(text: str) -> str:
    # A bracket is inert unless a link's target follows, and escaping all would hide the intervals.
    return re.sub(r"([\\`*_<>|&~$]|(?<=\])[(\[:]|^[#+-](?=.))", r"\\\1", _one_line(text))


def latex_text(text: str) -> str:
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", _one_line(text))))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # -- and '' are ligatures


def _latex_character(character: str) -> str:
    if character in LATEX:
        return LATEX[character]
    accented = re.fullmatch(PLAIN_ACCENTS, unicodedata.normalize("NFD", character))
    if character.isascii() or character in PLAIN_LETTERS or (accented and character < "\u0180"):
        return character
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
