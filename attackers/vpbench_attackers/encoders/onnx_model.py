"""A pretrained speaker model in an ONNX file, as WeSpeaker and 3D-Speaker export them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torchaudio.compliance import kaldi

from vpbench import SAMPLE_RATE, Array, Audio, CostHint, Data, Encoder
from vpbench.dsp import at_standard_level

Toolkit = Literal["wespeaker", "3d-speaker"]
#: What each toolkit calls its models' input.
INPUT_NAMES: dict[str, Toolkit] = {"feats": "wespeaker", "feature": "3d-speaker"}
#: Each toolkit's window, and the factor on its samples.
FRONT_ENDS = {"wespeaker": ("hamming", 32768), "3d-speaker": ("povey", 1)}
# In samples. Shorter audio is repeated, and longer audio goes through in pieces.
SHORTEST, LONGEST = SAMPLE_RATE // 2, 60 * SAMPLE_RATE


@dataclass
class ONNX(Encoder):
    """A speaker model in an ONNX file, on Kaldi's filterbanks. Needs the extra `onnx`.

    It runs on the CPU, and gives no gradients.

    model: the .onnx file. It maps [batch, frames, bands] to embeddings, and is for 16 kHz speech.
    toolkit: whose filterbanks the model was trained on. By default the name of its input tells.
    """

    model: Path
    toolkit: Toolkit | None = None

    revision = 1
    knows = ()
    uses_gpu = False

    def files(self) -> Sequence[Path]:
        """torch's exporter keeps the weights in a second file."""
        weights = self.model.with_name(f"{self.model.name}.data")
        return [weights] if weights.is_file() else []

    def check(self, data: Data) -> Sequence[str]:
        if find_spec("onnxruntime") is None:
            return ['it needs the package onnxruntime: pip install "vpbench[onnx]"']
        try:
            inputs = self.session.get_inputs()
        except Exception as error:  # onnxruntime's errors share no base class
            return [f"{self.model} is not an ONNX model that loads: {error}"]
        shape = inputs[0].shape if len(inputs) == 1 else []
        if [isinstance(size, int) for size in shape[1:]] != [False, True]:
            found = ", ".join(f"{each.name} {each.shape}" for each in inputs)
            return [
                f"{self.model} must have one input, [batch, frames, bands], with any number of "
                f"frames; it has {found}"
            ]
        if not (self.toolkit or inputs[0].name in INPUT_NAMES):
            return [
                f"the input {inputs[0].name!r} does not tell which filterbanks {self.model} takes; "
                "set `toolkit` to wespeaker or 3d-speaker"
            ]
        outputs = self.session.get_outputs()
        if len(outputs) > 1:
            names = ", ".join(each.name for each in outputs)
            return [f"{self.model} must have one output, the embedding; it has {names}"]
        return ()

    def cost_hint(self) -> CostHint:
        return CostHint(per_second=0.06)  # a ResNet34, by its operations

    @cached_property
    def session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.model, options, ["CPUExecutionProvider"])

    def features(self, audio: Audio) -> Array:
        (wanted,) = self.session.get_inputs()
        toolkit = self.toolkit or INPUT_NAMES[wanted.name]
        audio = np.resize(audio, max(len(audio), SHORTEST))
        embeddings = []
        for piece in np.array_split(audio, math.ceil(len(audio) / LONGEST)):
            frames = filterbanks(piece, wanted.shape[2], toolkit)
            (embedding,) = self.session.run(None, {wanted.name: frames[None]})
            embeddings.append(embedding.ravel())
        return np.asarray(np.mean(embeddings, axis=0))


def filterbanks(audio: Audio, bands: int, toolkit: Toolkit) -> Array:
    """Returns Kaldi's log-mel energies, as [frames, bands], less their mean over the frames."""
    window, factor = FRONT_ENDS[toolkit]
    # The level matters only through the floor under the logarithm, which faint audio would reach.
    samples = factor * at_standard_level(torch.from_numpy(audio))[None]
    frames = kaldi.fbank(samples, num_mel_bins=bands, window_type=window, dither=0)
    return np.asarray(frames - frames.mean(dim=0))
