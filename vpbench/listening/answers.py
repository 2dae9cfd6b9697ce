"""Reads the key of a listening test, and the files that its listeners saved."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from vpbench.arrays import Array
from vpbench.data.text import read_text
from vpbench.listening.design import KEY_FILE, Key
from vpbench.problems import Problems, input_error

Model = TypeVar("Model", bound=BaseModel)


class Answers(BaseModel):
    """What the page saves. `ratings` are by the number of the pair."""

    format: Literal[1]
    test: str
    listener: str
    saved: AwareDatetime
    ratings: Annotated[
        dict[int, Annotated[int, Field(ge=1, le=5, strict=True)]], Field(min_length=1)
    ]


def read_key(folder: Path) -> Key:
    return _read(folder / KEY_FILE, Key, "the key of a listening test")


def read_ratings(key: Key, files: Sequence[Path]) -> Array:
    """Returns the ratings as [listeners, pairs], with NaN for none.

    Of a listener who saved several times, the last file counts.
    """
    problems, latest = Problems(), dict[str, Answers]()
    for file in files:
        with problems.collect():
            answers = _read(file, Answers, "the saved answers of a listening test")
            if answers.test != key.test or not set(answers.ratings) <= set(range(len(key.pairs))):
                raise input_error(f"{file} holds the answers to another listening test")
            if answers.saved >= latest.get(answers.listener, answers).saved:
                latest[answers.listener] = answers
    problems.raise_any()
    ratings = np.full((len(latest), len(key.pairs)), np.nan)
    for row, listener in enumerate(sorted(latest)):
        for pair, rating in latest[listener].ratings.items():
            ratings[row, pair] = rating
    return ratings


def _read(file: Path, model: type[Model], what: str) -> Model:
    try:
        return model.model_validate_json(read_text(file))
    except ValidationError as error:
        first = error.errors()[0]
        reason = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise input_error(f"{file} is not {what} ({reason})") from None
