"""The reasons to doubt a verdict, in words. docs/metrics.md explains each."""

from collections.abc import Iterator

from vpbench.protocol.schema import CONTROL
from vpbench.ranking.threat_model import opposed
from vpbench.ranking.verdict import DatasetResults
from vpbench.run_folder.metadata import AttackerMetadata

POOR_CLEAR_EER = 10.0
FEWEST_SPEAKERS, FEWEST_TARGET_TRIALS = 20, 200
LEAST_SOURCE_SKILL = 0.1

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


class Flag(str):
    meaning: str

    @classmethod
    def of(cls, meaning: str, text: str) -> "Flag":
        flag = cls(text)
        flag.meaning = meaning
        return flag


def dataset_flags(results: DatasetResults) -> Iterator[Flag]:
    """Those that hold for every system."""
    facts = results.metadata.evals[results.dataset]
    if facts.enrol.speakers < FEWEST_SPEAKERS or facts.target_trials < FEWEST_TARGET_TRIALS:
        yield Flag.of(
            FEW,
            f"too few trials for a firm claim: {facts.enrol.speakers} enrolled speakers "
            f"and {facts.target_trials} target trials",
        )
    clear = results.strongest(CONTROL)
    if clear and clear.ranking_eer > POOR_CLEAR_EER:
        yield Flag.of(
            POOR,
            f"the attackers are poor on clear speech (best EER {clear.ranking_eer:.1f}), "
            "so privacy is probably overstated",
        )
    if facts.on_both_sides:
        yield Flag.of(OVERLAP, f"{facts.on_both_sides} recordings are in both enrolment and trials")
    if results.group != results.metadata.ranking.group:
        yield Flag.of(
            POOLED, "ranked by pooled EER, since trials of both genders are needed for their mean"
        )
    yield from (Flag.of(OVERLAP, text) for text in results.metadata.overlaps)


def system_flags(results: DatasetResults, system: str) -> Iterator[Flag]:
    if system != CONTROL and results.strongest(system):
        yield from _weak_attack(results, system)
    for name, attacker in results.metadata.attackers.items():
        if system != CONTROL and attacker.trained and not attacker.members:
            yield from _worse_than_lazy(results, system, name, attacker)
        if system == CONTROL or attacker.trained:
            yield from _training(results, system, name)
    yield from _output(results, system)


def _weak_attack(results: DatasetResults, system: str) -> Iterator[Flag]:
    metadata, strongest = results.metadata, results.strongest(system)
    if not results.strongest(system, trained=True):
        yield Flag.of(
            UNTRAINED,
            "no attacker was trained on its output, so its privacy is probably overstated",
        )
    faced = [a for name, a in metadata.attackers.items() if results.attack(system, name, "unlink")]
    encoders = {name for attacker in faced for name in attacker.encoders}
    if encoders and encoders <= opposed(metadata, system):
        yield Flag.of(
            WHITE_BOX,
            "it was attacked only through encoders that it was optimised against (white box)",
        )
    if strongest and (best := results.strongest(CONTROL)) and best.ranking_eer <= POOR_CLEAR_EER:
        clear = results.attack(CONTROL, strongest.attacker, "unlink")
        if clear and clear.ranking_eer > POOR_CLEAR_EER:
            yield Flag.of(
                POOR,
                f"its strongest attacker is poor on clear speech (EER {clear.ranking_eer:.1f})",
            )
    if metadata.systems[system].in_sample:
        yield Flag.of(
            IN_SAMPLE,
            "it was fitted on the attackers' training speakers, so they heard in-sample output",
        )
    if count := metadata.systems[system].known_speakers.get(results.dataset):
        yield Flag.of(
            IN_SAMPLE,
            f"its weights were trained on {count} of the evaluation speakers, going by their ids",
        )


def _worse_than_lazy(
    results: DatasetResults, system: str, name: str, attacker: AttackerMetadata
) -> Iterator[Flag]:
    trained = results.attack(system, name, "unlink")
    for other, facts in results.metadata.attackers.items():
        same = (facts.encoders, facts.purifiers) == (attacker.encoders, attacker.purifiers)
        lazy = results.attack(system, other, "unlink") if same and not facts.trained else None
        if trained and lazy and trained.ranking_eer > lazy.ranking_eer:
            yield Flag.of(
                UNDERTRAINED,
                f"{name} did worse than its lazy counterpart {other} "
                f"({trained.ranking_eer:.1f} against {lazy.ranking_eer:.1f}): "
                "its training fell short",
            )


def _training(results: DatasetResults, system: str, name: str) -> Iterator[Flag]:
    def skill(metric: str, chance: str) -> float | None:
        """0 at chance and 1 with no errors, so that tasks with unlike class counts compare."""
        ver, guess = (results.figure(system, m, name) for m in (metric, f"{chance}_ver_chance"))
        return 1 - ver.value / guess.value if ver and guess and guess.value else None

    if (source := skill("source_ver", "source")) is None:
        return
    if source < LEAST_SOURCE_SKILL:
        yield Flag.of(
            UNDERTRAINED,
            f"the training of {name} did not converge: it tells its speakers apart near chance",
        )
    target = max(skill(m, "target") or 0 for m in ("target_ver", "target_probe_ver"))
    if target > max(source, LEAST_SOURCE_SKILL):
        yield Flag.of(TARGETS, f"the embeddings of {name} tell targets apart better than sources")


def _output(results: DatasetResults, system: str) -> Iterator[Flag]:
    facts = results.metadata.systems[system]
    if audio := facts.audio.get(results.dataset):
        for state, count in (("silent", audio.silent), ("clipped", audio.clipped)):
            if count:
                yield Flag.of(EMPTY, f"{count} of its {audio.utterances} outputs are {state}")
    if system != CONTROL and results.strongest(system) and not results.word_errors(system):
        yield Flag.of(EMPTY, "its intelligibility was not measured")
    by_cause: dict[str, list[str]] = {}
    for metric, reasons in facts.missing.get(results.dataset, {}).items():
        cause = f"{sum(reasons.values())} utterances ({'; '.join(list(reasons)[:3])})"
        by_cause.setdefault(cause, []).append(metric)
    for cause, metrics in by_cause.items():
        yield Flag.of(PARTIAL, f"{', '.join(metrics)} missing for {cause}")
