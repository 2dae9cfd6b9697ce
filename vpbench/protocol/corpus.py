"""Loads and cross-checks the data that a protocol names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from vpbench.data.inventory import take_inventory
from vpbench.data.pooled_trials import PooledTrials, pool_trials
from vpbench.data.short_trials import with_short_trials
from vpbench.data.speaker_split import SplitSizes, split_corpus
from vpbench.data.speakers import known_genders, with_gender
from vpbench.data.trial_lists import read_trials
from vpbench.data.trials import NO_TRIALS, RULES, Trials, generate_trials
from vpbench.data.utterance import Utterance, genders
from vpbench.plugins.validation import Keys
from vpbench.problems import InputError, Problems, input_error, join_names, suggestion
from vpbench.protocol.document import Document
from vpbench.protocol.schema import SPLIT_SET, DataSection, EvalSection, name_error, parse
from vpbench.protocol.sources import LoadedSource, list_source, load_source

Utterances = tuple[Utterance, ...]
PARTS = ("train", "fit", "targets", "eval")


@dataclass(frozen=True)
class Corpus:
    """The utterances that a protocol's `data` names, and the trials of each evaluation set.

    `overlaps` describes each sharing of speakers that `allow_overlap` let through. `pools` has each
    evaluation set's trials with several utterances. `lists` has the parts that `data.corpus` was
    split into, by the names of their files. `galleries` has each set's sizes of gallery.
    `limit` is that of --limit, or 0.
    """

    train: Utterances = ()
    fit: Utterances = ()
    targets: Utterances = ()
    evals: Mapping[str, Trials] = field(default_factory=dict)
    overlaps: Sequence[str] = ()
    pools: Mapping[str, Sequence[PooledTrials]] = field(default_factory=dict)
    lists: Mapping[str, Utterances] = field(default_factory=dict)
    galleries: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    limit: int = 0


def load_corpus(
    document: Document, cache: Path, problems: Problems, parts: Collection[str] = PARTS
) -> Corpus:
    """Loads those `parts` of `data`. One that has errors adds to `problems`, and is left empty."""
    if not isinstance(document.values.get("data", {}), dict):
        return Corpus()
    section = parse(DataSection, document, ("data",), problems)
    lists = {}
    if section.corpus is not None:
        with problems.collect(document.location("data", "corpus")):
            lists = _split(document, section, cache, problems)
    elif "split" in section.model_fields_set:
        message = "`data.split` divides `data.corpus`, and there is none"
        problems.add(message, document.location("data", "split"))
    sets = dict(lists)
    for name in ("train", "fit", "targets"):
        if name in parts and getattr(section, name) is not None:
            sets[name] = load_source(document, ("data", name), cache, problems).utterances
    evals, short, pools, galleries = {}, {}, {}, {}
    if "eval" in parts:
        if lists:
            with problems.collect(document.location("data", "corpus")):
                rule = _usual_rule(lists["enrol"] + lists["trial"])
                evals[SPLIT_SET] = generate_trials(lists["enrol"], lists["trial"], rule)
        for name in section.eval:
            trials, entry = _load_trials(document, name, cache, problems)
            if trials is None:
                continue
            evals[name] = trials
            if entry.trial_seconds:
                with problems.collect(document.location("data", "eval", name, "trial_seconds")):
                    trials = short[name] = with_short_trials(trials, entry.trial_seconds, cache)
            with problems.collect(document.location("data", "eval", name, "pool")):
                pools[name] = [pool_trials(trials, size) for size in sorted(set(entry.pool))]
            with problems.collect(document.location("data", "eval", name, "gallery")):
                galleries[name] = _gallery_sizes(trials, entry.gallery)
    train = sets.get("train", ())
    fit, targets = sets.get("fit", train), sets.get("targets", ())
    corpus = Corpus(train, fit, targets, evals, pools=pools, lists=lists, galleries=galleries)
    overlaps = _overlaps(corpus)  # of whole recordings, since a cut one has another hash
    if not section.allow_overlap:
        advice = "Use other speakers, or set data.allow_overlap to run with a flag"
        for overlap in overlaps:
            problems.add(f"{overlap}. {advice}", document.location("data"))
    return replace(corpus, evals=evals | short, overlaps=overlaps)


def _split(
    document: Document, section: DataSection, cache: Path, problems: Problems
) -> dict[str, Utterances]:
    """The parts of `data.corpus`. It gives none that the protocol has a source for."""
    if SPLIT_SET in section.eval:
        raise input_error(f"this gives the evaluation set {SPLIT_SET!r}, which `data.eval` has too")
    problems_before = len(problems)
    listed = list_source(document, ("data", "corpus"), cache, problems).listed
    if len(problems) > problems_before:
        return {}
    sizes = SplitSizes(**section.split.model_dump(exclude={"seed"}))
    if section.train is not None:
        sizes = replace(sizes, train_speakers=0)
    if section.targets is not None:
        sizes = replace(sizes, target_speakers=0)
    seed = document.values.get("seed", 0) if section.split.seed is None else section.split.seed
    parts = split_corpus([item for item in listed if item.split != "unused"], sizes, seed)
    everything = take_inventory([item for part in parts.values() for item in part], cache)
    lists = {}
    for name, part in parts.items():
        if ids := {item.utterance.id for item in part}:
            lists[name] = tuple(utterance for utterance in everything if utterance.id in ids)
    return lists


def _load_trials(
    document: Document, name: str, cache: Path, problems: Problems
) -> tuple[Trials | None, EvalSection]:
    """An evaluation set's trials, or None if they have errors, and its keys."""
    keys = ("data", "eval", name)
    problems_before = len(problems)
    if error := name_error(name):
        problems.add(error, document.location(*keys))
    section = parse(EvalSection, document, keys, problems)
    is_utility_only = section.trials == NO_TRIALS and section.enrol is None
    sides = ["trial"] if is_utility_only else ["enrol", "trial"]
    absent = [side for side in sides if getattr(section, side) is None]
    if absent and len(problems) == problems_before:
        advice = f", or `trials: {NO_TRIALS}` for utility alone" if absent == ["enrol"] else ""
        problems.add(f"{name!r} needs `{'` and `'.join(absent)}`{advice}", document.location(*keys))
    enrol = trial = LoadedSource()
    if section.enrol is not None:
        enrol = load_source(document, (*keys, "enrol"), cache, problems)
    if section.trial is not None:
        trial = load_source(document, (*keys, "trial"), cache, problems)
    if is_utility_only:
        if section.pool or section.gallery:
            problems.add("`pool` and `gallery` need trials", document.location(*keys))
            return None, section
        return (Trials((), trial.utterances, NO_TRIALS) if trial.utterances else None), section
    with problems.collect(document.location(*keys, "trials")):
        written = section.trials or trial.trial_lists or None
        gender_of = known_genders((*enrol.utterances, *trial.utterances))
        enrolled = tuple(with_gender(utterance, gender_of) for utterance in enrol.utterances)
        tried = tuple(with_gender(utterance, gender_of) for utterance in trial.utterances)
        rule = _trial_rule(written, enrolled + tried, document, (*keys, "trials"))
        if not (enrolled and tried):
            return None, section
        _require_one_gender_each(enrolled, tried)
        if isinstance(rule, list):
            return read_trials(enrolled, tried, *rule), section
        return generate_trials(enrolled, tried, rule), section
    return None, section


def _gallery_sizes(trials: Trials, sizes: Sequence[int]) -> tuple[int, ...]:
    if sizes and trials.rule == "pairs":
        raise input_error("a gallery needs trials whose enrolled side is speakers")
    if sizes and max(sizes) > (largest := trials.largest_gallery()):
        raise input_error(
            f"some trial utterances meet only {largest} enrolled speakers, "
            f"so there is no gallery of {max(sizes)}"
        )
    return tuple(sorted(set(sizes)))


def _trial_rule(
    written: str | list[str] | None, utterances: Utterances, document: Document, keys: Keys
) -> str | list[Path]:
    if written is None:
        return _usual_rule(utterances)
    if isinstance(written, list):
        return [document.find(each, *keys) for each in written]
    if written in RULES:
        return written
    try:
        return [document.find(written, *keys)]
    except InputError as error:
        if hint := suggestion(written, RULES, list_all=False):
            raise input_error(f"{written!r} is no rule for trials, and no file.{hint}") from error
        raise


def _usual_rule(utterances: Utterances) -> str:
    return "all" if None in genders(utterances).values() else "same-gender"


def _require_one_gender_each(enrol: Utterances, trial: Utterances) -> None:
    enrolled = genders(enrol)
    if differ := [s for s, gender in genders(trial).items() if enrolled.get(s, gender) != gender]:
        raise input_error(f"`enrol` and `trial` disagree on the gender of {join_names(differ)}")


def _overlaps(corpus: Corpus) -> list[str]:
    """Describes each pair of sets that must not share speakers or recordings, and does."""
    sets = {"data.train": corpus.train, "data.targets": corpus.targets}
    pairs = [("data.train", "data.targets")]
    if corpus.fit != corpus.train:
        sets["data.fit"] = corpus.fit
    others = list(sets)
    for name, trials in corpus.evals.items():
        sets[f"data.eval.{name}"] = trials.enrol + trials.trial
        pairs += [(other, f"data.eval.{name}") for other in others]
    found = []
    for first, second in pairs:
        speakers, recordings = {u.speaker for u in sets[first]}, {u.sha256 for u in sets[first]}
        shared = {
            u.speaker for u in sets[second] if u.speaker in speakers or u.sha256 in recordings
        }
        if shared:
            found.append(f"{first} and {second} share speakers: {join_names(sorted(shared), 5)}")
    return found
