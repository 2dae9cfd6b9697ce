"""Labels, such as an emotion or an accent: the classes that they form, and what can be wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from vpbench.data.utterance import Utterance
from vpbench.keys import digest
from vpbench.problems import join_names, suggestion


def speakers_by_class(utterances: Iterable[Utterance], label: str) -> dict[str, set[str]]:
    """The speakers of each class of a label, in the order of the classes' names."""
    speakers = defaultdict(set)
    for utterance in utterances:
        if value := utterance.label(label):
            speakers[value].add(utterance.speaker)
    return dict(sorted(speakers.items()))


def missing_label(utterances: Sequence[Utterance], label: str, where: str) -> str:
    """A message if none of the utterances has that label, and else ""."""
    if any(utterance.label(label) for utterance in utterances):
        return ""
    names = {name for utterance in utterances for name in utterance.labels}
    names |= {"gender"} if any(utterance.gender for utterance in utterances) else set()
    hint = suggestion(label, sorted(names - {label}))
    return f"no utterance of {where} has the label {label!r}.{hint}"


def class_errors(utterances: Sequence[Utterance], label: str, where: str) -> list[str]:
    """Checks that a classifier can learn a label from some utterances, for `Plugin.check`.

    That takes two classes, and two speakers of each. With one, it would learn the speaker.

    Args:
        utterances: the speech to learn from. Those without the label do not count.
        label: its name.
        where: what to call that speech in a message, such as "data.train".

    Returns:
        A message for the user for each thing that is wrong.
    """
    if missing := missing_label(utterances, label, where):
        return [missing]
    classes = speakers_by_class(utterances, label)
    if len(classes) < 2:
        return [f"in {where}, the label {label!r} has only the class {min(classes)!r}"]
    if lone := [repr(name) for name, speakers in classes.items() if len(speakers) < 2]:
        return [
            f"in {where}, only one speaker has {label} {join_names(lone)}. "
            "Merge such a class with another, or empty its cells"
        ]
    return []


def labels_hash(utterances: Iterable[Utterance], names: Sequence[str] | None) -> str:
    """A hash of those labels, or of all. It is "" if the utterances have none of them."""
    found = []
    for utterance in utterances:
        if names is None:
            labels = dict(utterance.labels)
        else:
            labels = {name: utterance.label(name) or "" for name in names}
        if any(labels.values()):
            found.append((utterance.id, labels))
    return digest(found) if found else ""
