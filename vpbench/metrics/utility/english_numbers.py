"""Makes English numbers compare by what was said, whether they are spelt out or in digits.

Whisper's normaliser runs spelt numbers together, so "four seven" is one word and "4, 7" is two.
"""

import re
from itertools import groupby

from whisper.normalizers.english import EnglishNumberNormalizer

DIGIT = "zero|oh|o|one|two|three|four|five|six|seven|eight|nine"
# Two numbers that are read as one, such as a year or a time: 19 84, 9 30, 19 0 5.
PAIR = re.compile(r"\d\d? \d\d|\d\d \d|\d\d 0 \d")


class SeparateNumbers:
    """Whisper's step from number words to digits, except that numbers in a row stay apart."""

    def __init__(self) -> None:
        self.whisper = EnglishNumberNormalizer()

    def __call__(self, text: str) -> str:
        text = re.sub(rf"\bdouble ({DIGIT})\b", r"\1 \1", text)
        text = re.sub(rf"\btriple ({DIGIT})\b", r"\1 \1 \1", text)
        text = re.sub(r"(?<!\S)0\d+(?!\S)", lambda code: " ".join(code[0]), text)  # such as 007
        words = " ".join(map(self.whisper, self._phrases(text))).split()
        joined = []
        for are_numbers, group in groupby(_as_digits(words), str.isdecimal):
            run = " ".join(group)
            joined.append(run.replace(" ", "") if are_numbers and PAIR.fullmatch(run) else run)
        return _as_text(" ".join(joined).split())

    def _phrases(self, text: str) -> list[str]:
        """Cuts the text wherever one number ends and the next begins."""
        whisper = self.whisper
        simple = {*whisper.zeros, *whisper.ones, *whisper.tens}
        phrases: list[list[str]] = [[]]
        in_decimals = False
        words = ["", *text.split(), ""]
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            in_decimals = before == "point" or (in_decimals and before in simple)
            compound = before in whisper.tens and whisper.ones.get(word, 10) < 10  # forty two
            fraction = word in whisper.tens and after in whisper.ones_suffixed  # one sixty fourth
            goes_on = compound or fraction or in_decimals or after == "clock"
            follows_number = before in simple or before.isdecimal()
            if word in simple and follows_number and not goes_on:
                phrases.append([])
            phrases[-1].append(word)
        return [" ".join(phrase) for phrase in phrases]


def regrouped(reference: str, hypothesis: str, raw_reference: str, raw_hypothesis: str) -> str:
    """The normalised hypothesis, with its digits grouped as the normalised reference has them.

    Digits do not say how they were read: 47 may be "forty seven" or "four seven". So only the
    numbers that a raw text has in digits are open to either reading.
    """
    said, heard = _as_digits(reference.split()), _as_digits(hypothesis.split())
    for number in _numerals(raw_reference):
        if number in said and number not in heard and (span := _span_of(number, heard)):
            heard[span] = [number]
    has_digit_string = bool(re.search(r"(?<!\S)\d \d(?!\S)", " ".join(said)))
    open_to_splitting = set(_numerals(raw_hypothesis))
    words: list[str] = []
    for word in heard:
        if word in said or word not in open_to_splitting:
            words.append(word)
        elif span := _span_of(word, said):
            words += said[span]
        elif has_digit_string:
            words += list(word)
        else:
            words.append(word)
    return _as_text(words)


def _numerals(text: str) -> list[str]:
    return re.findall(r"\d+", re.sub(r"(?<=\d),(?=\d)", "", text))


def _span_of(number: str, words: list[str]) -> slice | None:
    """The first words in a row that together have the number's digits."""
    for start in range(len(words)):
        for stop in range(start + 2, start + len(number) + 1):
            if "".join(words[start:stop]) == number:
                return slice(start, stop)
    return None


def _as_digits(words: list[str]) -> list[str]:
    """Whisper's normaliser spells out a lone 1."""
    return ["1" if word == "one" else word for word in words]


def _as_text(words: list[str]) -> str:
    return " ".join("one" if word == "1" else word for word in words)
