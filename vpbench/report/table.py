"""A table of plain text cells, written for the terminal, Markdown or LaTeX. Text stays text."""

import re
import unicodedata
from dataclasses import dataclass, field

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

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
    """`align` has an l or an r for each column."""

    title: str
    header: list[str]
    align: str
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def show(self, console: Console) -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        widths = self._widths(console.width - 2 * len(self.header))
        for name, side, width in zip(self.header, self.align, widths, strict=True):
            justify: JustifyMethod = "left" if side == "l" else "right"
            table.add_column(Text(name), justify=justify, width=width, overflow="fold")
        for row in self.rows:
            table.add_row(*map(Text, row))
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
        header, *rows = ([*map(markdown_text, row)] for row in (self.header, *self.rows))
        lines = [f"**{markdown_text(self.title)}**", ""]
        lines += [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([*lines, "", *(f"- {markdown_text(note)}" for note in self.notes), ""])

    def latex(self) -> str:
        header, *rows = (" & ".join(map(latex_text, r)) + r" \\" for r in (self.header, *self.rows))
        lines = [
            r"% Needs \usepackage{booktabs}",
            r"\begin{table*}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex_text(self.title)}}}\smallskip",
            rf"\begin{{tabular}}{{{self.align}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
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
