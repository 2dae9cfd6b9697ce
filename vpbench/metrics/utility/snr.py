"""The size of a perturbation."""

import numpy as np

from vpbench import Audio, Measures, Missing, with_revision


@with_revision(1)
def snr(audio: Audio, original: Audio) -> Measures:
    """The original's energy over that of what was added to it, in dB, averaged over utterances.

    It suits systems that keep the waveform. An unchanged utterance is left out of the mean.
    """
    if len(audio) != len(original):
        return {"snr": Missing("the length has changed")}
    speech, added = (np.square(x).sum(dtype=np.float64) for x in (original, audio - original))
    if not added:
        return {"snr": "inf"}
    return {"snr": 10 * np.log10(speech / added) if speech else Missing("the original is silent")}
