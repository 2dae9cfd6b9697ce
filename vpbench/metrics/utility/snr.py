"""The size of a perturbation, as a signal-to-noise ratio (SNR)."""

import numpy as np

from vpbench import Audio, Measures, Missing, with_revision


@with_revision(1)
def snr(audio: Audio, original: Audio) -> Measures:
    """The original's energy over that of what was added to it, in dB, averaged over utterances.

    It suits systems that keep the waveform. An unchanged utterance is left out of the mean.
    """
    if len(audio) != len(original):
        return {"snr": Missing("the length has changed")}
    speech = np.square(original).sum(dtype=np.float64)
    added = np.square(audio - original).sum(dtype=np.float64)
    if not added:
        return {"snr": "inf"}
    if not speech:
        return {"snr": Missing("the original is silent")}
    return {"snr": 10 * np.log10(speech / added)}
