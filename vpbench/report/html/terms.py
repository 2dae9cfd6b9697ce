"""One plain sentence for each term and attacker, for a reader of the page who has no manual."""

import re

from vpbench.report.tables.view import View
from vpbench.run_folder.metadata import AttackerMetadata, RunMetadata

#: By the term as it is shown: the pattern that finds it, and what it means.
TERMS = {
    "EER": (
        r"EERs?|[Pp]rivacy",
        "The equal error rate: how often an attacker errs when it decides whether two recordings "
        "have the same speaker. 0% is no privacy, and 50% is guessing.",
    ),
    "Privacy EER": ("Privacy EER", "The lowest EER that any attacker reached against the system."),
    "De-identification (de-id)": (
        r"[Dd]e-id\w*",
        "The attacker compares anonymized speech with the speaker's original speech.",
    ),
    "Unlinkability (unlink)": (
        r"[Uu]nlink\w*",
        "The attacker compares anonymized speech with other anonymized speech.",
    ),
    "Trial": (
        "trials",
        "One comparison of an utterance with a known speaker, who may or may not have spoken it. "
        "Pooled trials share one threshold for both genders.",
    ),
    "Lazy": ("Lazy", "The best of the attackers that never heard the system's output in training."),
    "Trained": ("Trained", "The best of the attackers that were trained on the system's output."),
    "WER": ("WER", "The word error rate: the share of words that a speech recogniser gets wrong."),
    "CER": (
        "CER",
        "The character error rate: the share of characters that a recogniser gets wrong.",
    ),
    "PESQ": (
        "PESQ",
        "An estimate of sound quality against the original, from about 1 to 4.5. wb is for "
        "wide-band speech, and raw is the narrow-band score before its mapping.",
    ),
    "STOI": ("STOI", "An estimate of intelligibility against the original, from 0 to 1."),
    "SNR": (
        "SNR",
        "The signal-to-noise ratio: how much louder the speech is than the change to it.",
    ),
    "GVD": ("GVD", "The gain of voice distinctiveness: 0 if speakers stay as unlike as they were."),
    "Predicted MOS": (
        "MOS",
        "The mean opinion score for naturalness, from 1 to 5, as a model predicts it."
        " Nobody listened.",
    ),
    "UAR": (
        "UAR",
        "The unweighted average recall: the share that a classifier gets right, with every class "
        "counting equally.",
    ),
    "VER": (
        r"VERs?|source_ver|target_ver",
        "The validation error rate: how often an attacker in training names the wrong speaker. The "
        "source is who spoke, and the target is whose voice a converter gave them.",
    ),
    "DET curve": (
        "DET",
        "The detection error trade-off: an attacker's misses against its false accepts, at every "
        "threshold. Nearer to the diagonal is more private.",
    ),
    "RTF": ("RTF", "The real-time factor: seconds of computing for each second of audio."),
}
#: What each built-in encoder listens to.
ENCODERS = {
    "whisper-stats": "statistics of the speech recogniser Whisper's inner features",
    "ge2e": "the pretrained speaker encoder GE2E",
    "harmonics": "the harmonics of the voice",
    "inversion": "the original speech's features, as it predicts them from the anonymized",
    "prosody": "pitch, loudness and rhythm",
    "ssl": "a small network on a pretrained speech model",
    "ecapa": "the neural speaker encoder ECAPA-TDNN",
    "wavlm-ecapa": "the neural speaker encoder WavLM-ECAPA",
    "speechbrain": "a pretrained SpeechBrain speaker encoder",
}
OBJECTIVES = {
    "grl": ", and is trained to forget the target's voice",
    "target-classifier": ", and measures how much of the target's voice it picks up",
}


def terms_in(text: str, metadata: RunMetadata, view: View) -> dict[str, str]:
    """Returns the explanation of each term, and then of each attacker, that the text names."""
    found = {}
    for term, (pattern, meaning) in TERMS.items():
        if re.search(rf"\b({pattern})\b", text):
            found[term] = meaning
    for key, attacker in metadata.attackers.items():
        name = view.name(key)
        if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text):
            found[name] = describe_attacker(attacker, metadata)
    return found


def describe_attacker(attacker: AttackerMetadata, metadata: RunMetadata) -> str:
    """Returns a sentence from what the run recorded, so it is true of outside plugins too."""
    use = attacker.plugin.use
    if attacker.members:
        return f"An attacker that combines the scores of {', '.join(attacker.members)}."
    if attacker.is_floor:
        what = (
            "the words alone" if use == "text" else "what the corpus gives away whatever the voice"
        )
        return f"Compares {what}. It is no part of the ranking."
    steps = []
    for purifier in attacker.purifiers:
        is_learned = purifier.use == "restore"
        steps.append("learns to undo the system" if is_learned else f"applies {purifier.use}")
    uses = [metadata.encoders[name].use for name in attacker.encoders if name in metadata.encoders]
    by = " and ".join(ENCODERS.get(each, f"the encoder {each}") for each in uses) or f"plugin {use}"
    does = ", then ".join([*steps, f"compares voices by {by}"]) + OBJECTIVES.get(use, "")
    if attacker.train_systems:
        return f"An attacker, trained on {', '.join(attacker.train_systems)}, that {does}."
    if attacker.trained:
        return f"An attacker, trained on each system's output, that {does}."
    return f"An attacker that never heard anonymized speech in training, and {does}."
