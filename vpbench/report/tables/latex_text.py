"""Text as LaTeX: escaped, so that it stays text, and with its width when it is set."""

import re
import unicodedata

from vpbench.report.tables.table import Name, one_line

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
    "★": r"$^\star$",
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


#: Of a character at 8 pt, in points. They are upper bounds for Times, which speech venues use.
WIDTHS = {
    **dict.fromkeys("abcdeghknopqsuvxyz0123456789*_$", 4.05),
    **dict.fromkeys("fijlrtI .,:;'!()[]-/", 2.7),
    **dict.fromkeys("mwMW%@", 7.6),
}
OTHER_WIDTH, BOLD_FACTOR = 5.9, 1.12


def latex_text(text: str) -> str:
    """Escapes text for pdflatex. A character that it cannot set becomes its code point."""
    if isinstance(text, Name):
        return text.latex
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", one_line(text))))
    return re.sub(r"([-'])(?=\1)", r"\1{}", escaped)  # -- and '' are ligatures


def _latex_character(character: str) -> str:
    if character in LATEX:
        return LATEX[character]
    accented = re.fullmatch(PLAIN_ACCENTS, unicodedata.normalize("NFD", character))
    if character.isascii() or character in PLAIN_LETTERS or (accented and character < "\u0180"):
        return character
    return f"{{[}}U+{ord(character):04X}{{]}}"


def width_of(text: str, is_bold: bool = False) -> float:
    """Returns an estimate in points, for the size \\footnotesize. It errs on the wide side."""
    if isinstance(text, Name):
        text = re.sub(r"\\[A-Za-z]+(?=\{)|[{}$^_]", "", text.latex)  # without what sets no letter
        text = re.sub(r"\\[A-Za-z]+", "M", text)
    characters = unicodedata.normalize("NFC", one_line(text))
    shown = "".join(
        c if "U+" not in _latex_character(c) else f"[U+{ord(c):04X}]" for c in characters
    )
    return sum(WIDTHS.get(c, OTHER_WIDTH) for c in shown) * (BOLD_FACTOR if is_bold else 1)


def breakable(text: str, longest: float = 100) -> str:
    """As `latex_text`, but a line may end within a word that is wider than `longest` points."""
    if isinstance(text, Name):
        return text.latex
    words = []
    for word in unicodedata.normalize("NFC", one_line(text)).split(" "):
        if width_of(word) > longest:
            pieces = re.findall(r".+?(?:[-_/=.:,]+|$)", word)
            if max(map(width_of, pieces)) > longest:
                pieces = list(word)
            words.append(r"\allowbreak{}".join(map(latex_text, pieces)))
        else:
            words.append(latex_text(word))
    return " ".join(words)
