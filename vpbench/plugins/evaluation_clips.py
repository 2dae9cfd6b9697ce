"""What an attacker sees of an enrolment or trial utterance.

The true speaker, the target, and even the original's path or duration give the answer away. So an
attacker or encoder gets only the audio and the fields that its `knows` names.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from vpbench.arrays import Array
from vpbench.data.audio import Audio
from vpbench.data.utterance import Utterance
from vpbench.keys import digest
from vpbench.plugins.contracts import Encoder
from vpbench.plugins.inputs import Clip
from vpbench.problems import suggestion

#: What `knows` may name. All but the last are fields of the utterance.
FIELDS = ("id", "speaker", "gender", "text", "session", "seconds", "path", "labels", "target")
#: What a plugin without `knows` still sees, since an honest one may have a use for it.
SHOWN_IF_UNDECLARED = ("id", "gender", "text", "session")


def knows_errors(knows: object) -> list[str]:
    """What is wrong with a plugin's `knows`, if anything."""
    if knows is None:
        return []
    if not isinstance(knows, tuple | list | set | frozenset):
        return [f'`knows` is {knows!r}, but should be a tuple such as () or ("gender",)']
    unknown = [str(name) for name in knows if name not in FIELDS]
    return [f"`knows` names no field {name!r}.{suggestion(name, FIELDS)}" for name in unknown]


def _note_read(instance: object, name: str) -> None:
    """Adds a hidden field to the `_reads` of a watched clip or utterance."""
    if name in FIELDS and name != "seconds":  # which is only the duration of the audio itself
        reads = object.__getattribute__(instance, "__dict__").get("_reads")
        if reads is not None:
            reads.add(name)


class WatchedUtterance(Utterance):
    """An utterance that notes which of its hidden fields are read."""

    def __getattribute__(self, name: str) -> Any:
        _note_read(self, name)
        return super().__getattribute__(name)


@dataclass(eq=False)
class EvaluationClip(Clip):
    """A clip whose labels are blanked or watched. `_whole` is the clip that it stands for."""

    _whole: Clip | None = field(default=None, repr=False)
    _reads: set[str] | None = field(default=None, repr=False)

    def __getattribute__(self, name: str) -> Any:
        _note_read(self, name)
        return super().__getattribute__(name)

    def excerpt(self, start: int, stop: int | None) -> Audio:
        assert self._whole
        return self._whole.excerpt(start, stop)


def evaluation_clip(clip: Clip, knows: Sequence[str] | None, reads: set[str]) -> Clip:
    """The clip as a plugin with that `knows` gets it.

    Args:
        clip: with all its labels.
        knows: the plugin's declaration, or None if it has none.
        reads: gets each hidden field that a plugin without a declaration reads.
    """
    whole = clip.utterance
    values: dict[str, Any] = {
        "id": digest(whole.id),
        "speaker": "",
        "path": Path(),
        "seconds": clip._seconds or whole.seconds,
    }
    shown = SHOWN_IF_UNDECLARED if knows is None else knows
    values |= {name: getattr(whole, name) for name in shown if name != "target"}
    if knows is None:
        values |= {"path": clip._path or whole.path, "sha256": whole.sha256}
        utterance: Utterance = WatchedUtterance(**values)
        vars(utterance)["_reads"] = reads
    else:
        utterance = Utterance(**values)
    return EvaluationClip(
        utterance,
        clip.role,
        clip.target if "target" in shown else None,
        _seed=clip._seed,
        _stored=clip._stored,
        system=clip.system,
        _whole=clip,
        _reads=reads if knows is None else None,
    )


@contextmanager
def encoders_see_their_own(encoders: Sequence[Encoder], reads: set[str]) -> Iterator[None]:
    """Within the block, each encoder gets what its own `knows` allows, and not its attacker's."""

    def embed(own_embed: Callable[[Clip], Array], knows: Sequence[str] | None, clip: Clip) -> Array:
        if isinstance(clip, EvaluationClip) and clip._whole:
            clip = evaluation_clip(clip._whole, knows, reads)
        return own_embed(clip)

    # An encoder that keeps `embed` as an attribute of its own is left to its attacker's view.
    replaced = [encoder for encoder in encoders if "embed" not in vars(encoder)]
    for encoder in replaced:
        vars(encoder)["embed"] = partial(embed, encoder.embed, encoder.knows)
    try:
        yield
    finally:
        for encoder in replaced:
            del vars(encoder)["embed"]
