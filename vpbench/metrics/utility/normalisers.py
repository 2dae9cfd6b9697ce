"""Normalisers, which remove the differences between two texts that nobody could hear."""

import re
import unicodedata

import opencc

# Marks that writers may add or leave out: Hebrew's points, Arabic's short vowels and its
# stretching stroke, and the stress accent on a Cyrillic letter.
OPTIONAL_MARKS = re.compile(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u0652\u0670]"
    "|(?<=[\u0400-\u04ff])[\u0300\u0301]"
)
ANNOTATIONS = re.compile(r"[<\[][^>\]]*[>\]]|\([^)]+?\)")  # such as [noise], as Whisper has them
DOTTED_I = "\u0130"
TURKISH_CASE = str.maketrans({"I": "\u0131", DOTTED_I: "i"})
ZERO_WIDTH_SPACE = "\u200b"
EMPTY_WORD = "<empty>"
HANZI = re.compile("[\u4e00-\u9fff]")
DROPPED_IN_2026 = re.compile('[.,!?;:«»"()\\[\\]\u2026\u2014\u2013-]')


class WordNormaliser:
    """Whisper's basic normaliser, except that a mark stays within its word.

    Whisper's makes a space of every mark, and so drops the vowels of Hindi, Tamil and their kin.
    """

    def __init__(self, language: str) -> None:
        self.case = TURKISH_CASE if language in ("tr", "az") else str.maketrans({DOTTED_I: "i"})

    def __call__(self, text: str) -> str:
        text = unicodedata.normalize("NFKC", ANNOTATIONS.sub("", text))
        text = OPTIONAL_MARKS.sub("", text).translate(self.case).lower()
        return "".join(map(_plain, text))


class CharacterNormaliser:
    """Makes a word of each letter and digit. Whisper writes Chinese in either script, at will."""

    def __init__(self, simplify: bool) -> None:
        self.simplified = opencc.OpenCC("t2s").convert if simplify else str

    def __call__(self, text: str) -> str:
        characters = self.simplified(unicodedata.normalize("NFKC", text)).lower()
        return " ".join(_plain(c) for c in characters if unicodedata.category(c)[0] in "LMN")


def words_of_2024(text: str) -> list[str]:
    """The words as the challenge counts them in 2024 and in track 1 of 2026: just as written.

    It splits at single spaces, so two in a row, or an empty text, give a word without letters.
    """
    return [word or EMPTY_WORD for word in text.strip().split(" ")]


def words_of_2026(text: str) -> list[str]:
    """The same for track 2 of 2026: Chinese characters alone if there are any, or else the words
    in lower case and without some of the punctuation."""
    return HANZI.findall(text) or DROPPED_IN_2026.sub("", text.lower()).split()


CHALLENGE_WORDS = {"vpc2024": words_of_2024, "vpc2026": words_of_2026}


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "SP" or character == ZERO_WIDTH_SPACE:
        return " "
    if category == "Cf":  # invisible, such as a joiner or a soft hyphen
        return ""
    if category == "Nd":  # a digit of any script
        return str(unicodedata.digit(character))
    return character
