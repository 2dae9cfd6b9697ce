"""kNN-VC, private kNN-VC and ASR-BN on real speech, and the parts that they are made of."""

from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import vpbench
from conftest import clip_of, demo_clips, training_in
from vpbench.data.audio import read_audio
from vpbench.metrics.utility.wer import WER
from vpbench.models.frames import FILES
from vpbench.protocol.document import BUNDLED
from vpbench.training.steps import Schedule
from vpbench_anonymizers import knn_vc
from vpbench_anonymizers.asr_bn.method import ASRBN
from vpbench_anonymizers.conversion import world
from vpbench_anonymizers.conversion.clustering import kmeans
from vpbench_anonymizers.conversion.content import Content
from vpbench_anonymizers.conversion.voice import Voice
from vpbench_anonymizers.knn_vc import KNNVC
from vpbench_anonymizers.private_knn_vc import PrivateKNNVC, retimed
from vpbench_attackers.encoders.ge2e import GE2E

METHODS = ["knn-vc", "private-knn-vc", "asr-bn"]


class Remembering(vpbench.Clip):
    """Analyses itself once, as under the runner."""

    def features(self, analysis):
        kept = vars(self).setdefault("kept", {})
        if repr(analysis) not in kept:
            kept[repr(analysis)] = analysis.features(self.audio)
        return kept[repr(analysis)]


@pytest.fixture(scope="module")
def wav2vec2():
    return Path(snapshot_download("facebook/wav2vec2-base-960h", allow_patterns=FILES[:3]))


@pytest.fixture(scope="module")
def clips_of(shared):
    def clips(listing, speaker, count):
        names = (BUNDLED / "libri-mini" / listing).read_text().split()
        for name in [n for n in names if n.startswith(f"{speaker}-")][:count]:
            (file,) = shared.glob(f"corpora/LibriSpeech/*/{speaker}/*/{name}.flac")
            seconds = len(read_audio(file)) / 16000
            yield Remembering(vpbench.Utterance(name, speaker, file, seconds=seconds))

    return lambda *arguments: list(clips(*arguments))


@pytest.fixture(scope="module")
def targets(clips_of):
    return [
        vpbench.Target(s, g, clips_of("target.txt", s, 6)) for s, g in (("19", "f"), ("26", "m"))
    ]


@pytest.fixture(scope="module")
def converters(wav2vec2, targets, tmp_path_factory):
    makers = {
        "knn-vc": lambda: KNNVC(wav2vec2),
        "private-knn-vc": lambda: PrivateKNNVC(wav2vec2),
        "asr-bn": lambda: ASRBN(wav2vec2, width=64, train=Schedule(steps=300)),
    }
    found = {}
    for name, make in makers.items():
        found[name] = make()
        if found[name].learns:
            torch.manual_seed(0)
            training = training_in(tmp_path_factory.mktemp(name), [], targets=targets)
            make().fit(training)
            found[name].load(training.folder)
    return found


@pytest.fixture(scope="module")
def sources(clips_of):
    return [*clips_of("train.txt", "1970", 2), *clips_of("train.txt", "8629", 2)]


def converted(converter, clip, target):
    clip.target = target
    return converter.anonymize(clip)


@pytest.mark.parametrize("method", METHODS)
def test_the_voice_becomes_the_targets(method, converters, sources, targets):
    encoder = GE2E()
    voices = [encoder.features(np.concatenate([c.audio for c in t.clips[:4]])) for t in targets]
    for clip, sibling in zip(sources[::2], sources[1::2], strict=True):
        for i, target in enumerate(targets):
            output = encoder.features(converted(converters[method], clip, target))
            assert output @ voices[i] > output @ encoder.features(sibling.audio)
            assert output @ voices[i] > output @ voices[1 - i]


def test_the_words_stay(converters, sources, targets, whisper_tiny):
    wer = WER(whisper_tiny)
    outputs = [converted(converters["knn-vc"], clip, targets[0]) for clip in sources]
    joined = [np.concatenate(each) for each in ([c.audio for c in sources], outputs)]
    errors = wer.compare("wer", *wer.transcribe(joined))["wer"]
    assert errors.total > 30 and errors.count / errors.total < 25


@pytest.mark.parametrize("method", METHODS)
def test_silent_unvoiced_and_tiny_input_gives_finite_output(method, converters, targets, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 8000)
    for audio in (np.zeros(8000), noise, noise[:1], noise[:500], np.full(8000, 0.5)):
        output = converted(converters[method], clip_of(audio, tmp_path), targets[0])
        assert len(output) and np.isfinite(output).all() and np.abs(output).max() < 4


def test_the_duration_weight_alone_changes_the_length(converters, sources, targets):
    private, clip = converters["private-knn-vc"], sources[0]
    lengths = {}
    for private.duration_weight in (0, 0.7):
        lengths[private.duration_weight] = len(converted(private, clip, targets[0]))
    assert abs(lengths[0] - len(clip.audio)) < 400 and lengths[0.7] != lengths[0]


def test_private_knn_vc_takes_later_layers_where_the_model_has_them(wav2vec2, whisper_tiny):
    assert PrivateKNNVC(wav2vec2).content.layers == (4, 6, 8, 10)
    assert PrivateKNNVC(wav2vec2, (2, 4)).content == KNNVC(wav2vec2).content
    assert PrivateKNNVC(whisper_tiny).content.layers == (2, 4)


def test_voices_are_cached_as_far_as_they_fit(whisper_tiny, monkeypatch):
    clips = [Remembering(clip.utterance) for clip in demo_clips("target")[:2]]
    first, second = (vpbench.Target("t", None, [clip]) for clip in clips)
    sizes = [KNNVC(whisper_tiny, (0,)).voice(target).bytes for target in (first, second)]

    monkeypatch.setattr(knn_vc, "CACHE_BYTES", max(sizes))
    converter = KNNVC(whisper_tiny, (0,))
    voice = converter.voice(first)
    assert converter.voice(first) is voice
    converter.voice(second)
    assert converter.voice(first) is not voice

    monkeypatch.setattr(knn_vc, "CACHE_BYTES", sizes[0] - 1)
    converter = KNNVC(whisper_tiny, (0,))
    assert torch.equal(converter.voice(first).values, voice.values) and not converter.voices


def test_a_frame_takes_a_centre_of_its_unit_or_else_any():
    private = PrivateKNNVC()
    private.state = {
        "units": torch.tensor([[1.0, 0], [0, 1], [-1, 0]]),
        "centres 0": torch.tensor([[1, -1], [1, -0.5], [0.8, 1], [-1, 9]]),
        "units 0": torch.tensor([0, 0, 1, 1]),
    }
    frames = torch.tensor([[1, 0.9], [-1, -0.1]])
    assert private.nearest_centres(frames, 0).tolist() == [[1, -0.5], [-1, 9]]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.sampled_from([0, 0.3, 0.7, 1]))
def test_new_durations_follow_the_formula(labels, weight):
    predicted = [0.2, 1.4, 3.1, 6.3]
    kept, start = retimed(torch.tensor(labels), torch.tensor(predicted), weight).tolist(), 0
    expected = []
    for unit, run in groupby(labels):
        old = len(list(run))
        new = max(1, round(weight * predicted[unit] + (1 - weight) * old))
        expected += [start + int((i + 0.5) * old / new) for i in range(new)]
        start += old
    assert kept == expected


def test_matching_agrees_with_scipy_and_weights_rebuild_the_frame_better():
    rng = np.random.default_rng(0)
    pool, frames = (rng.normal(size=(n, 12)).astype(np.float32) for n in (300, 700))
    voice = Voice(torch.tensor(pool), torch.tensor(pool))
    nearest = cdist(frames, pool, "cosine").argsort(axis=1)[:, :4]
    assert np.allclose(
        voice.match(torch.tensor(frames), 4, False), pool[nearest].mean(1), atol=1e-5
    )
    plain, weighted = (
        cdist(frames, voice.match(torch.tensor(frames), 24, each), "cosine").diagonal().mean()
        for each in (False, True)
    )
    assert weighted < 0.7 * plain


def test_kmeans_finds_separate_clusters_and_bears_few_points():
    torch.manual_seed(0)
    truth = 10 * torch.eye(5)
    centres = kmeans(truth.repeat(50, 1) + 0.1 * torch.randn(250, 5), 5)
    assert torch.cdist(truth, centres).min(dim=1).values.max() < 0.1
    assert kmeans(torch.ones(3, 2), 8).tolist() == [[1, 1]] * 3


def test_world_and_content_keep_time_across_pieces(wav2vec2, speech, monkeypatch):
    audio = np.tile(np.resize(speech, 32000), 4)
    whole, frames = world.World().features(audio), Content(wav2vec2, (0,)).features(audio)
    monkeypatch.setattr(world, "PIECE", 130)
    monkeypatch.setattr("vpbench.models.frames.LONGEST", 24000)
    rows, pieces = world.World().features(audio), Content(wav2vec2, (0,)).features(audio)
    assert rows.shape == whole.shape and pieces.shape == frames.shape
    assert np.median(np.abs(rows - whole)) < 0.01
    late = [each[-100:, 0].astype(float) for each in (pieces, frames)]
    assert np.median(cdist(*late, "cosine").argmin(axis=1) - np.arange(100)) == 0
    output = world.synthesise(rows)
    assert len(output) == len(audio)
    levels = [np.log(each.reshape(-1, 320).std(axis=1) + 1e-3) for each in (audio, output)]
    assert np.corrcoef(levels)[0, 1] > 0.9
