"""The flags: reasons to doubt a system's equal error rate (EER), in words.

The manual explains each.
"""

from collections.abc import Iterator

from vpbench.problems import join_names
from vpbench.protocol.schema import CONTROL
from vpbench.protocol.suites import STANDARD
from vpbench.ranking import outputs
from vpbench.ranking.knowledge import undeclared_reads
from vpbench.ranking.threat_model import optimised_against
from vpbench.ranking.verdict import DatasetResults
from vpbench.run_folder.metadata import AudioMetadata

POOR_CLEAR_EER = 10.0
FEWEST_SPEAKERS = 20
FEWEST_TARGET_TRIALS = 200
LEAST_SOURCE_SKILL = 0.1
TRIMMED_SHARE = 0.1  # an honest system may click now and then

# What each kind of flag means for the reader.
FEW = "With few speakers, another choice of them could give quite another figure."
POOR = "An attacker that fails on unprotected speech proves little by failing on anonymized speech."
OVERLAP = "Speakers or recordings that serve in two roles bias the figures."
POOLED = "The figure is not of the kind that the protocol asked for."
UNTRAINED = "An attacker that has the anonymizer and trains on its output is often far stronger."
WHITE_BOX = "A system can fool the encoder that it was optimised against, and no other."
IN_SAMPLE = "A system may treat the speakers that it was fitted on unlike any others."
UNDERTRAINED = "An attacker whose training fell short overstates privacy."
TARGETS = "An attacker that follows the target's voice misses the source, and overstates privacy."
EMPTY = "Privacy is worth nothing if the words are lost."
PARTIAL = "A figure that leaves utterances out may leave out the worst."
UNDECLARED = "An attacker that reads more than the audio may not be measuring the voice alone."
WEAK_SUITE = "Fewer or weaker attackers overstate privacy, often by tens of points."
GENDERS = "Trials across genders mix two questions: who is speaking, and of which gender."
EXPOSED = "A system is no more private than the clips that it leaves exposed."
ADDED = "Sounds beside the speech would mislead an encoder, but not someone who listens."
UNMATCHED = "Only the word error rate can then show that an output belongs to its source."
NOT_RUN = "An attacker that can run the anonymizer itself is stronger than one that cannot."


class Flag(str):
    """The text of a flag, with the `meaning` that all flags of its kind share."""

    meaning: str

    @classmethod
    def of(cls, meaning: str, text: str) -> "Flag":
        flag = cls(text)
        flag.meaning = meaning
        return flag


def dataset_flags(results: DatasetResults) -> Iterator[Flag]:
    """Yields the flags that hold for every system on an evaluation set."""
    metadata = results.metadata
    dataset = metadata.evals[results.dataset]
    has_few = (
        dataset.enrol.speakers < FEWEST_SPEAKERS or dataset.target_trials < FEWEST_TARGET_TRIALS
    )
    if has_few and dataset.enrol.speakers:
        yield Flag.of(
            FEW,
            f"too few trials for a firm claim: {dataset.enrol.speakers} enrolled speakers "
            f"and {dataset.target_trials} target trials",
        )
    clear = results.strongest(CONTROL)
    if clear and clear.ranking_eer > POOR_CLEAR_EER:
        yield Flag.of(
            POOR,
            f"the attackers are poor on clear speech (best EER {clear.ranking_eer:.1f}), "
            "so privacy is probably overstated",
        )
    if dataset.on_both_sides:
        yield Flag.of(
            OVERLAP, f"{dataset.on_both_sides} recordings are in both enrolment and trials"
        )
    if results.group != metadata.ranking.group and dataset.enrol.speakers:
        yield Flag.of(
            POOLED, "ranked by pooled EER, since trials of both genders are needed for their mean"
        )
    yield from marked_flags(results).values()
    for text in metadata.overlaps:
        yield Flag.of(OVERLAP, text)
    for name, attacker in metadata.attackers.items():
        if attacker.reads:
            yield Flag.of(UNDECLARED, undeclared_reads(name, attacker.reads))


def marked_flags(results: DatasetResults) -> dict[str, Flag]:
    """Returns the flags that stand beside each verdict too, by their symbols."""
    metadata, dataset = results.metadata, results.metadata.evals[results.dataset]
    if not results.has_attacks:
        return {}
    flags = {}
    if metadata.suite != STANDARD:
        flags["†"] = Flag.of(
            WEAK_SUITE,
            f"† the attackers are less than the whole of `suite: {STANDARD}`, "
            "so privacy may be overstated",
        )
    is_unrecorded = dataset.across_genders is None
    if dataset.across_genders or (is_unrecorded and dataset.rule == "all"):
        flags["‡"] = Flag.of(
            GENDERS,
            "‡ some trials are across genders, or between speakers of unknown gender, "
            "so the EER does not compare with one of same-gender trials",
        )
    return flags


def system_flags(results: DatasetResults, system: str) -> Iterator[Flag]:
    """Yields the flags of one system on an evaluation set."""
    if system != CONTROL and results.strongest(system):
        yield from _weak_attack_flags(results, system)
        yield from _in_sample_flags(results, system)
    audio = results.metadata.systems[system].audio.get(results.dataset)
    # Unlike training audio is no fault of the attackers.
    if results.has_attacks and not (audio and outputs.has_unlike_training(audio)):
        yield from _attacker_flags(results, system)
    if audio:
        yield from _audio_flags(audio)
    yield from _utility_flags(results, system)


def _attacker_flags(results: DatasetResults, system: str) -> Iterator[Flag]:
    for name, attacker in results.metadata.attackers.items():
        if system != CONTROL and attacker.is_trained_on(system) and not attacker.members:
            yield from _worse_than_lazy_flags(results, system, name)
        if system == CONTROL or attacker.trained:
            yield from _training_flags(results, system, name)


def _weak_attack_flags(results: DatasetResults, system: str) -> Iterator[Flag]:
    if not results.strongest(system, trained=True):
        yield Flag.of(
            UNTRAINED,
            "no attacker was trained on its output, so its privacy is probably overstated",
        )
    if names := results.metadata.systems[system].not_run_by:
        yield Flag.of(
            NOT_RUN,
            f"it cannot be run, so {join_names(names, 3)} could not make copies of their own",
        )
    encoders: set[str] = set()
    for attack in results.attacks(system, conditions=["unlink"]):
        encoders.update(results.metadata.attackers[attack.attacker].encoders)
    if encoders and encoders <= optimised_against(results.metadata, system):
        yield Flag.of(
            WHITE_BOX,
            "it was attacked only through encoders that it was optimised against (white box)",
        )
    strongest = results.strongest(system)
    best_on_clear = results.strongest(CONTROL)
    # If even the best attacker is poor on clear speech, `dataset_flags` says so.
    if strongest and best_on_clear and best_on_clear.ranking_eer <= POOR_CLEAR_EER:
        clear = results.attack(CONTROL, strongest.attacker, "unlink")
        if clear and clear.ranking_eer > POOR_CLEAR_EER:
            yield Flag.of(
                POOR,
                f"its strongest attacker is poor on clear speech (EER {clear.ranking_eer:.1f})",
            )


def _in_sample_flags(results: DatasetResults, system: str) -> Iterator[Flag]:
    metadata = results.metadata.systems[system]
    if metadata.in_sample:
        yield Flag.of(
            IN_SAMPLE,
            "it was fitted on the attackers' training speakers, so they heard in-sample output",
        )
    if count := metadata.known_speakers.get(results.dataset):
        yield Flag.of(
            IN_SAMPLE,
            f"its weights were trained on {count} of the evaluation speakers, going by their ids",
        )


def _worse_than_lazy_flags(results: DatasetResults, system: str, name: str) -> Iterator[Flag]:
    """A trained attacker should beat an untrained one with the same encoders and purifiers."""
    trained = results.attack(system, name, "unlink")
    if trained is None:
        return
    attacker = results.metadata.attackers[name]
    for lazy in results.attacks(system, trained=False, conditions=["unlink"]):
        other = results.metadata.attackers[lazy.attacker]
        alike = other.encoders == attacker.encoders and other.purifiers == attacker.purifiers
        if alike and trained.ranking_eer > lazy.ranking_eer:
            yield Flag.of(
                UNDERTRAINED,
                f"{name} did worse than its lazy counterpart {lazy.attacker} "
                f"({trained.ranking_eer:.1f} against {lazy.ranking_eer:.1f}): "
                "its training fell short",
            )


def _training_flags(results: DatasetResults, system: str, name: str) -> Iterator[Flag]:
    """Judges an attacker's training by its validation error rate (VER)."""

    def skill(metric: str, chance_metric: str) -> float | None:
        """0 at chance and 1 with no errors, so that tasks with unlike class counts compare."""
        errors = results.row(system, metric, name)
        chance = results.row(system, chance_metric, name)
        if errors is None or chance is None or chance.value == 0:
            return None
        return 1 - errors.value / chance.value

    source = skill("source_ver", "source_ver_chance")
    if source is None:
        return
    if source < LEAST_SOURCE_SKILL:
        yield Flag.of(
            UNDERTRAINED,
            f"the training of {name} did not converge: it tells its speakers apart near chance",
        )
    classifier = skill("target_ver", "target_ver_chance") or 0
    probe = skill("target_probe_ver", "target_ver_chance") or 0
    if max(classifier, probe) > max(source, LEAST_SOURCE_SKILL):
        yield Flag.of(TARGETS, f"the embeddings of {name} tell targets apart better than sources")


def _audio_flags(audio: AudioMetadata) -> Iterator[Flag]:
    for state, count in (("silent", audio.silent), ("clipped", audio.clipped)):
        if count:
            yield Flag.of(EMPTY, f"{count} of its {audio.utterances} outputs are {state}")
    for text in outputs.small_faults(audio):
        yield Flag.of(EMPTY, text)
    for text in outputs.small_exposures(audio):
        yield Flag.of(EXPOSED, text)
    total = sum(split.utterances for split in audio.splits.values())
    trimmed = sum(split.trimmed for split in audio.splits.values())
    if trimmed > TRIMMED_SHARE * total:
        text = f"for the attackers, added sounds were taken out of {trimmed} of its {total} outputs"
        yield Flag.of(ADDED, text)
    if (unrelated := sum(split.unrelated for split in audio.splits.values())) > total / 2:
        text = f"{unrelated} of its {total} outputs follow nothing of their sources' sound"
        yield Flag.of(UNMATCHED, text)


def _utility_flags(results: DatasetResults, system: str) -> Iterator[Flag]:
    metadata = results.metadata.systems[system]
    if system != CONTROL and results.strongest(system) and not results.word_errors(system):
        yield Flag.of(EMPTY, "its intelligibility was not measured")
    by_cause: dict[str, list[str]] = {}
    for metric, reasons in metadata.missing.get(results.dataset, {}).items():
        first_reasons = "; ".join(list(reasons)[:3])
        cause = f"{sum(reasons.values())} utterances ({first_reasons})"
        by_cause.setdefault(cause, []).append(metric)
    for cause, metrics in by_cause.items():
        yield Flag.of(PARTIAL, f"{', '.join(metrics)} missing for {cause}")
