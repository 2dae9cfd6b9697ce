"""Signal processing: spectra, whitening, and the arithmetic of embeddings and scores.

This module is public. It may import `arrays`. Only the spectra need torch.
"""

from typing import TYPE_CHECKING

from vpbench.lazy import lazy_getattr

if TYPE_CHECKING:
    from vpbench.dsp.calibration import calibrated_llrs
    from vpbench.dsp.classifier import LinearClassifier
    from vpbench.dsp.spectra import (
        FFT,
        at_standard_level,
        istft,
        mel_filters,
        mel_power,
        power,
        stft,
    )
    from vpbench.dsp.vectors import paired_products, unit
    from vpbench.dsp.whitening import Whitening
else:
    __getattr__ = lazy_getattr(__name__, __file__)

#: Part of the cache key of each plugin that uses this module. Raise it when results change.
REVISION = 1

__all__ = [
    "FFT",
    "LinearClassifier",
    "Whitening",
    "at_standard_level",
    "calibrated_llrs",
    "istft",
    "mel_filters",
    "mel_power",
    "paired_products",
    "power",
    "stft",
    "unit",
]
