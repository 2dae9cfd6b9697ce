"""The sentences that open the page: the verdict, and how sure it is.

EER is the equal error rate.
"""

from collections.abc import Iterator, Sequence

from vpbench.problems import join_names
from vpbench.protocol.schema import CONTROL
from vpbench.ranking.flags import dataset_flags, marked_flags
from vpbench.ranking.standings import Standing, standings
from vpbench.ranking.verdict import Attack, DatasetResults
from vpbench.report.tables.view import View

MOST_NAMED = 4


def summary(results: DatasetResults, view: View, name_the_set: bool) -> str:
    """Returns a paragraph on one evaluation set. It speaks of all systems, shown or not."""
    sentences = list(_sentences(results, view))
    return (f"On {results.dataset}: " if name_the_set else "") + " ".join(sentences)


def _sentences(results: DatasetResults, view: View) -> Iterator[str]:
    if results.metadata.limit:
        yield "This run only tried the protocol on a few utterances, and has no verdict."
        return
    if not results.has_attacks:
        yield "Only utility was measured, so there is no verdict on privacy."
        return
    *systems, control = standings(results)
    first = [each for each in systems if each.rank == 1 and not each.is_no_better]
    if first:
        yield from _winners(results, first, sum(bool(each.rank) for each in systems), view)
    if no_better := [each for each in systems if each.is_no_better]:
        verb = "is" if len(no_better) == 1 else "are"
        yield f"{_names(no_better, view)} {verb} no better than unprotected speech, by this test."
    if control.attack:
        yield f"Unprotected speech has an EER of {_eer(control.attack)}."
    if unranked := [each for each in systems if not each.rank]:
        yield f"{_names(unranked, view)} could not be ranked."
    yield from _how_sure(results, [*systems, control])


def _winners(
    results: DatasetResults, first: Sequence[Standing], ranked: int, view: View
) -> Iterator[str]:
    best, name = first[0], view.name(first[0].system)
    assert best.attack
    figure = f"the strongest attacker has an equal error rate (EER) of {_eer(best.attack)}"
    if ranked == 1:
        yield f"{name} is more private than unprotected speech: {figure}, where 50% is guessing."
    elif len(first) == 1:
        yield f"{name} is the most private of {ranked} systems: {figure}, where 50% is guessing."
    else:
        yield f"{name} measures as the most private: {figure}, where 50% is guessing."
        yield f"The evidence does not tell it from {_names(first[1:], view)}."
    errors, clear = results.word_errors(best.system), results.word_errors(CONTROL)
    if errors and clear:
        rate = "character" if errors.metric.startswith("cer") else "word"
        yield f"Its {rate} error rate is {errors.value:.1f}%, against {clear.value:.1f}% before."


def _how_sure(results: DatasetResults, everyone: Sequence[Standing]) -> Iterator[str]:
    metadata = results.metadata
    attackers = sum(not attacker.is_floor for attacker in metadata.attackers.values())
    yield (
        f"This rests on {metadata.evals[results.dataset].trial.speakers:,} speakers and "
        f"{attackers} attacker{'s' * (attackers > 1)}, and a better attacker can only lower an EER."
    )
    if "†" in marked_flags(results):
        yield "The attackers are less than the standard suite, so privacy may be overstated."
    if any(dataset_flags(results)) or any(each.flags for each in everyone):
        yield "Read the doubts below before you cite these figures."


def _eer(attack: Attack) -> str:
    if attack.ranking_interval is None:
        return f"{attack.ranking_eer:.1f}%"
    low, high = attack.ranking_interval
    return f"{attack.ranking_eer:.1f}% (95% interval {low:.1f} to {high:.1f})"


def _names(systems: Sequence[Standing], view: View) -> str:
    *others, last = [view.name(each.system) for each in systems]
    if 0 < len(others) < MOST_NAMED:
        return f"{', '.join(others)} and {last}"
    return join_names([*others, last], MOST_NAMED)
