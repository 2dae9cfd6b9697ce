"""The anonymizer that `vpbench plugin check` puts before attackers, purifiers and metrics."""

import numpy as np

from vpbench import Anonymizer, Audio, Clip


class Blend(Anonymizer):
    """A minimal voice converter: it mixes the target speaker's speech into the utterance."""

    converts = True

    def anonymize(self, clip: Clip) -> Audio:
        assert clip.target
        audio = clip.audio
        return np.asarray((2 * audio + np.resize(clip.target.clips[0].audio, len(audio))) / 3)
