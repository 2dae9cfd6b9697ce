"""Cuts the trial utterances of an evaluation set short, before any system hears them."""

from dataclasses import replace
from pathlib import Path

from vpbench.data.audio import Part
from vpbench.data.inventory import take_inventory
from vpbench.data.trials import Trials
from vpbench.data.utterance import Listed, Utterance
from vpbench.problems import input_error


def with_short_trials(trials: Trials, seconds: float, cache: Path) -> Trials:
    """Returns the same trials, on the middle `seconds` of each trial utterance."""
    enrolled = {utterance.sha256 for utterance in trials.enrol}
    if trials.rule != "pairs" and any(each.sha256 in enrolled for each in trials.trial):
        raise input_error("some recordings both enrol and are trials, which a cut would hide")
    middles = [_middle(utterance, seconds) for utterance in trials.trial]
    by_id = {each.id: each for each in take_inventory(list(map(Listed, middles)), cache)}
    return replace(trials, trial=tuple(by_id[each.id] for each in middles))


def _middle(utterance: Utterance, seconds: float) -> Utterance:
    """It gets another id and no transcript, since neither is the whole utterance's any more."""
    part = utterance.part
    if utterance.seconds > seconds:
        whole = part or Part()
        start = round(whole.start + (utterance.seconds - seconds) / 2, 3)
        part = Part(start, start + seconds, whole.channels)
    return replace(utterance, id=f"{utterance.id}+{seconds:g}s", text=None, part=part)
