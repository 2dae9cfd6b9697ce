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

#: How LaTeX writes each character that is special to it, or that it lacks.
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
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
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
    """A table of text, with a title above it and notes below.

    Attributes:
        title: its caption.
        header: the name of each column.
        align: an "l" or an "r" for each column.
        rows: the text of each cell.
        notes: sentences that go wherever the table goes.
        bold: the (row, column) of each bold cell.
        values: by (row, column), the numbers that the report page sorts by.
    """

    title: str
    header: list[str]
    align: str
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    bold: set[tuple[int, int]] = field(default_factory=set)
    values: dict[tuple[int, int], float] = field(default_factory=dict)

    def _body(self, escape: Callable[[str], T], bold: Callable[[T], T]) -> list[list[T]]:
        """Returns the rows with every cell escaped, and the bold ones made bold."""
        rows = [[escape(text) for text in row] for row in self.rows]
        for row, column in self.bold:
            rows[row][column] = bold(rows[row][column])
        return rows

    def show(self, console: Console) -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        widths = self._widths(console.width - 2 * len(self.header))
        for name, side, width in zip(self.header, self.align, widths, strict=True):
            justify: JustifyMethod = "left" if side == "l" else "right"
            table.add_column(Text(name), justify=justify, width=width, overflow="fold")
        for row in self._body(Text, lambda text: Text(text.plain, "bold")):
            table.add_row(*row)
        console.print(Text(self.title, "bold"), "", table, "", sep="\n")
        for note in self.notes:
            console.print(Text(_one_line(note)))

    def _widths(self, room: int) -> list[int]:
        """In a narrow terminal, columns wrap between words, and those that gain most go first."""
        widths, longest_words = [], []
        for column in zip(self.header, *self.rows, strict=True):
            widths.append(max(map(cell_len, column)))
            longest_words.append(max(map(cell_len, " ".join(column).split()), default=1))
        for i in sorted(range(len(widths)), key=lambda i: longest_words[i] - widths[i]):
            excess = max(0, sum(widths) - room)
            widths[i] = max(longest_words[i], widths[i] - excess)
        return widths

    def markdown(self) -> str:
        header = [markdown_text(name) for name in self.header]
        rule = ["---" if side == "l" else "--:" for side in self.align]
        lines = [f"**{markdown_text(self.title)}**", ""]
        for row in (header, rule, *self._body(markdown_text, "**{}**".format)):
            lines.append(f"| {' | '.join(row)} |")
        lines.append("")
        lines += [f"- {markdown_text(note)}" for note in self.notes]
        return "\n".join(lines) + "\n"

    def latex(self) -> str:
        header = " & ".join(map(latex_text, self.header)) + r" \\"
        body = self._body(latex_text, r"\textbf{{{}}}".format)
        rows = [" & ".join(row) + r" \\" for row in body]
        lines = [
            r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit.",
            r"\begin{table*}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex_text(self.title)}}}\smallskip",
            r"\sbox0{" + rf"\begin{{tabular}}{{{self.align}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
            r"\usebox0",
            r"\par\smallskip\raggedright",
            *(latex_text(note) + r"\par" for note in self.notes),
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def markdown_text(text: str) -> str:
    """Escapes text, so that Markdown shows it as it is."""
    # A bracket is inert unless a link's target follows, and escaping all would hide the intervals.
    return re.sub(r"([\\`*_<>|&~$]|(?<=\])[(\[:]|^[#+-](?=.))", r"\\\1", _one_line(text))


def latex_text(text: str) -> str:
    """Escapes text for pdflatex. A character that it cannot set becomes its code point."""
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
