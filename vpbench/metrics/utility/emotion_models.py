"""Emotion by a pretrained classifier: one from the hub, or those of the VoicePrivacy Challenge.

Each gives the unweighted average recall (UAR) as `emotion_uar`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch

from vpbench import SAMPLE_RATE, Clip, Data, Hub, Measures, Prediction, UtilityMetric
from vpbench.io import join_names
from vpbench.metrics.utility.emotion import METRIC, OUTPUTS

#: One name for each emotion that corpora and models spell differently.
SAME = {
    **dict.fromkeys(("ang", "anger"), "angry"),
    **dict.fromkeys(("hap", "happiness"), "happy"),
    **dict.fromkeys(("fea", "fear"), "fearful"),
    **dict.fromkeys(("dis", "disgusted"), "disgust"),
    **dict.fromkeys(("sur", "surprise"), "surprised"),
    "neu": "neutral",
    "sadness": "sad",
}
#: The challenge of 2026 folds the nine classes of emotion2vec into four. The rest are neutral.
OF_FOUR = {"angry": "angry", "disgust": "angry", "happy": "happy", "sad": "sad", "fearful": "sad"}
FOUR = ("angry", "happy", "neutral", "sad")
SHORTEST = SAMPLE_RATE // 10


def usual_name(emotion: str) -> str:
    name = emotion.strip().casefold()
    return SAME.get(name, name)


class EmotionModel(UtilityMetric):
    """The base of the metrics below. A subclass defines `classify`."""

    label = "emotion"
    outputs = OUTPUTS
    by_speaker = False

    def __post_init__(self) -> None:
        self.needs_labels = (self.label,)

    def classify(self, clip: Clip) -> str:
        raise NotImplementedError

    def true_class(self, clip: Clip) -> str | None:
        name = clip.utterance.label(self.label)
        return name and usual_name(name)

    @torch.no_grad()
    def measure(self, clip: Clip, original: Clip) -> Measures:
        true = self.true_class(clip)
        predicted = usual_name(self.classify(clip)) if true else ""
        return {METRIC: Prediction(true, predicted, self.by_speaker)}

    def unknown_classes(self, data: Data, known: Sequence[str]) -> list[str]:
        """A class that the model can never name would only lower every system's UAR."""
        present = {utterance.label(self.label) for utterance in data.trial} - {None}
        if unknown := sorted({usual_name(str(name)) for name in present} - set(known)):
            return [
                f"the model knows {join_names(known)}, and not {join_names(unknown)}. "
                f"Choose the utterances with `where: {{{self.label}: [...]}}` in their source"
            ]
        return []


@dataclass
class HubEmotion(EmotionModel):
    """The UAR of an audio classifier in the format of transformers.

    Make sure that it was not trained on the evaluation's speakers.

    model: a hub id or a folder.
    label: which holds the emotion.
    """

    model: Annotated[Path, Hub(("*.json", "*.safetensors", "pytorch_model.bin"))]
    label: str = "emotion"

    revision = 1

    def check(self, data: Data) -> Sequence[str]:
        from transformers import AutoConfig

        if not (self.model / "config.json").is_file():
            return [f"{self.model} holds no config.json"]
        names = AutoConfig.from_pretrained(self.model).id2label.values()
        return self.unknown_classes(data, [usual_name(name) for name in names])

    @cached_property
    def parts(self) -> tuple[Any, Any]:
        from transformers import AutoFeatureExtractor, AutoModelForAudioClassification

        network = AutoModelForAudioClassification.from_pretrained(self.model, dtype=torch.float32)
        return network.eval().to(self.device), AutoFeatureExtractor.from_pretrained(self.model)

    def classify(self, clip: Clip) -> str:
        network, extractor = self.parts
        inputs = extractor(_long_enough(clip), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        best = int(network(**inputs.to(self.device)).logits[0].argmax())
        return str(network.config.id2label[best])


@dataclass
class FoldEmotion(EmotionModel):
    """The challenge's UAR on IEMOCAP: each speaker's, by the model that never met them, averaged.

    The models' files can run any code when they load, so use only those that you trust.

    models: the challenge's exp/ser, with a SpeechBrain checkpoint in fold_N/CKPT* for each value
        of the label `fold`.
    """

    models: Path

    revision = 1
    by_speaker = True

    def __post_init__(self) -> None:
        self.needs_labels = (self.label, "fold")
        self.loaded: dict[str, Any] = {}

    def check(self, data: Data) -> Sequence[str]:
        folds = sorted({str(each.label("fold")) for each in data.trial if each.label(self.label)})
        absent = [f"fold_{fold}" for fold in folds if not self._checkpoints(fold)]
        if absent:
            return [f"{self.models} has no checkpoint for {join_names(absent)}"]
        return self.unknown_classes(data, FOUR)

    def _checkpoints(self, fold: str) -> list[Path]:
        return sorted((self.models / f"fold_{fold}").glob("CKPT*"))

    def classify(self, clip: Clip) -> str:
        from speechbrain.inference.interfaces import foreign_class

        fold = str(clip.utterance.label("fold"))
        if fold not in self.loaded:
            self.loaded[fold] = foreign_class(
                source=str(self._checkpoints(fold)[-1]),
                pymodule_file="custom_interface.py",
                classname="CustomEncoderWav2vec2Classifier",
                run_opts={"device": self.device},
            )
        *_, names = self.loaded[fold].classify_batch(torch.from_numpy(_long_enough(clip))[None])
        return str(names[0])


@dataclass
class Emotion2Vec(EmotionModel):
    """The UAR of track 2 in 2026: emotion2vec+, with its classes folded into four. Untested.

    Utterances of other emotions are left out. It needs the extra `emotion2vec`.

    model: a hub id or a folder.
    """

    model: Annotated[Path, Hub(("*.pt", "*.yaml", "*.json", "*.txt"))] = Path(
        "emotion2vec/emotion2vec_plus_large"
    )

    revision = 1

    def check(self, data: Data) -> Sequence[str]:
        if find_spec("funasr") is None:
            return ['it needs the package funasr: pip install "vpbench[emotion2vec]"']
        return ()

    @cached_property
    def network(self) -> Any:
        from funasr import AutoModel

        return AutoModel(model=str(self.model), device=self.device, disable_update=True)

    def true_class(self, clip: Clip) -> str | None:
        name = super().true_class(clip)
        return name if name in FOUR else None

    def classify(self, clip: Clip) -> str:
        (found,) = self.network.generate(
            _long_enough(clip), granularity="utterance", extract_embedding=False
        )
        name = found["labels"][int(np.argmax(found["scores"]))].rpartition("/")[2]  # Chinese first
        return OF_FOUR.get(usual_name(name), "neutral")


def _long_enough(clip: Clip) -> np.ndarray:
    audio = clip.audio
    return np.pad(audio, (0, max(0, SHORTEST - len(audio))))
