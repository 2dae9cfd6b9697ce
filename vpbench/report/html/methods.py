"""How a run was made: its facts, and a paragraph with citations for a paper's methods section."""

import json
import re
from collections.abc import Iterator, Sequence

from vpbench.ranking.significance import has_paired_tests
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import TRIAL_NAMES
from vpbench.run_folder.metadata import PluginMetadata, RunMetadata

UNRECORDED = "Not recorded: the run is from an older vpbench."
#: By how the paragraph cites it.
REFERENCES = {
    "Tomashenko et al. 2022": "N. Tomashenko et al., “The VoicePrivacy 2020 Challenge: Results and "
    "findings”, Computer Speech & Language 74, 2022.",
    "Panayotov et al. 2015": "V. Panayotov, G. Chen, D. Povey and S. Khudanpur, “Librispeech: An "
    "ASR corpus based on public domain audio books”, ICASSP 2015.",
    "Livingstone and Russo 2018": "S. R. Livingstone and F. A. Russo, “The Ryerson Audio-Visual "
    "Database of Emotional Speech and Song (RAVDESS)”, PLoS ONE 13(5), 2018.",
    "Patino et al. 2021": "J. Patino, N. Tomashenko, M. Todisco, A. Nautsch and N. Evans, “Speaker "
    "anonymisation using the McAdams coefficient”, Interspeech 2021.",
    "Baas et al. 2023": "M. Baas, B. van Niekerk and H. Kamper, “Voice conversion with just "
    "nearest neighbors”, Interspeech 2023.",
    "Radford et al. 2023": "A. Radford et al., “Robust speech recognition via large-scale weak "
    "supervision”, ICML 2023.",
    "Wan et al. 2018": "L. Wan, Q. Wang, A. Papir and I. Lopez Moreno, “Generalized end-to-end "
    "loss for speaker verification”, ICASSP 2018.",
    "Desplanques et al. 2020": "B. Desplanques, J. Thienpondt and K. Demuynck, “ECAPA-TDNN: "
    "Emphasized channel attention, propagation and aggregation in TDNN based speaker "
    "verification”, Interspeech 2020.",
    "Rix et al. 2001": "A. W. Rix, J. G. Beerends, M. P. Hollier and A. P. Hekstra, “Perceptual "
    "evaluation of speech quality (PESQ)”, ICASSP 2001.",
    "Taal et al. 2011": "C. H. Taal, R. C. Hendriks, R. Heusdens and J. Jensen, “An algorithm for "
    "intelligibility prediction of time-frequency weighted noisy speech”, IEEE TASLP 19(7), 2011.",
    "Stahl and Gamper 2025": "B. Stahl and H. Gamper, “Distillation and pruning for scalable "
    "self-supervised representation-based speech quality assessment”, ICASSP 2025.",
    "Vauquier et al. 2025": "N. Vauquier, B. M. L. Srivastava, S. A. Hosseini and E. Vincent, "
    "“Legally validated evaluation framework for voice anonymization”, Interspeech 2025.",
}
#: How the paragraph names a built-in plugin.
PLUGINS = {
    "mcadams": "McAdams (Patino et al. 2021)",
    "knn-vc": "kNN-VC (Baas et al. 2023)",
    "whisper-stats": "statistics of Whisper's features (Radford et al. 2023)",
    "ge2e": "GE2E (Wan et al. 2018)",
    "ecapa": "ECAPA-TDNN (Desplanques et al. 2020)",
    "wer": "the error rate of Whisper (Radford et al. 2023)",
    "pesq": "PESQ (Rix et al. 2001)",
    "stoi": "STOI (Taal et al. 2011)",
    "mos": "the mean opinion score that Distill-MOS predicts (Stahl and Gamper 2025)",
    "emotion": "the unweighted average recall of a linear probe for emotion",
}
#: By a pattern for its source. Others have LibriSpeech's layout too, so its name must be there.
CORPORA = {
    r'"librispeech": "[^"]*LibriSpeech': "LibriSpeech (Panayotov et al. 2015)",
    r'"ravdess": "': "RAVDESS (Livingstone and Russo 2018)",
}


def run_facts(metadata: RunMetadata) -> dict[str, str]:
    """Returns what a reader needs to repeat the run, by the name of each fact."""
    suite = metadata.protocol.get("suite")
    if suite and not metadata.suite:
        suite = f"{suite}, changed"
    return {
        "Command": metadata.command or UNRECORDED,
        "Protocol": f"{metadata.name} (in full below)",
        "Seed": str(metadata.protocol.get("seed", 0)),
        "Suite of attackers": metadata.suite or suite or "none",
        "Date": metadata.date or UNRECORDED,
        "Device": metadata.device,
        "Versions": ", ".join(f"{name} {version}" for name, version in metadata.versions.items()),
    }


def methods_paragraph(datasets: Sequence[DatasetResults]) -> str:
    return " ".join(_sentences(datasets))


def references(paragraph: str) -> list[str]:
    """Returns those that the paragraph cites."""
    return [full for short, full in REFERENCES.items() if short in paragraph]


def _sentences(datasets: Sequence[DatasetResults]) -> Iterator[str]:
    metadata = datasets[0].metadata
    systems = [system.plugin for system in metadata.systems.values() if system.plugin]
    yield (
        f"We evaluated {_listed(systems) or 'unprotected speech'} with vpbench "
        f"{metadata.versions.get('vpbench', '')} (protocol {metadata.name}, "
        f"seed {metadata.protocol.get('seed', 0)})."
    )
    data = json.dumps(metadata.protocol.get("data"))
    used = [name for pattern, name in CORPORA.items() if re.search(pattern, data)]
    if used:
        yield f"Speech was taken from {' and '.join(used)}."
    for name, dataset in metadata.evals.items():
        size = f"{dataset.trial.utterances:,} utterances of {dataset.trial.speakers:,} speakers"
        if count := dataset.target_trials + dataset.nontarget_trials:
            kind = TRIAL_NAMES.get(dataset.rule, "trials")
            size += f", in {count:,} {kind} of which {dataset.target_trials:,} are targets"
        yield f"The evaluation set {name} has {size}."
    if any(results.has_attacks for results in datasets):
        yield from _attack_sentences(metadata)
        if has_paired_tests(datasets[0]):
            yield "Systems share a rank unless a paired bootstrap separates them."
    if any(results.gallery_sizes() for results in datasets):
        yield "Linkability and singling out follow Vauquier et al. 2025."
    if metadata.utility:
        yield f"Utility was measured by {_listed(list(metadata.utility.values()))}."
    yield "Intervals are 95% percentile intervals over 1,000 bootstrap resamples of the speakers."


def _attack_sentences(metadata: RunMetadata) -> Iterator[str]:
    attackers = [each for each in metadata.attackers.values() if not each.is_floor]
    suite = f" (the suite {metadata.suite})" if metadata.suite else ""
    yield (
        "Privacy is the lowest equal error rate of speaker verification (Tomashenko et al. 2022) "
        f"that any of {len(attackers)} attackers{suite} reached, with original or with anonymized "
        "enrolment speech."
    )
    names = {name for attacker in attackers for name in attacker.encoders}
    if encoders := [plugin for name, plugin in metadata.encoders.items() if name in names]:
        yield f"The attackers' encoders were {_listed(encoders)}."
    if (train := metadata.data.get("train")) and (count := sum(a.trained for a in attackers)):
        yield (
            f"Of the attackers, {count} learned from anonymized speech: {train.minutes:,.0f} "
            f"minutes of {train.speakers:,} speakers."
        )


def _listed(plugins: Sequence[PluginMetadata]) -> str:
    names = []
    for plugin in plugins:
        name = PLUGINS.get(plugin.use, plugin.use.rpartition(":")[2])
        model = plugin.options.get("model") if plugin.use.endswith("wer") else None
        name += f" with the model {model}" if model else ""
        names.append(f"a variant of {name}" if plugin.variant else name)
    *others, last = dict.fromkeys(names or [""])
    return f"{', '.join(others)} and {last}" if others else last
