"""The networks and losses of batch-mean and v-cloak."""

import math

import librosa
import numpy as np
import pesq
import pytest
import torch
from scipy.stats import spearmanr

from vpbench import Encoder
from vpbench_anonymizers.adversarial.magnitude import Spectrogram
from vpbench_anonymizers.adversarial.surrogates import similarity
from vpbench_anonymizers.batch_mean.generator import Generator, positions
from vpbench_anonymizers.batch_mean.loudness import band_loss, perceptual_loss
from vpbench_anonymizers.batch_mean.method import BatchMean, batch_mean, two_means
from vpbench_anonymizers.v_cloak import masking
from vpbench_anonymizers.v_cloak.method import VCloak, total_loss
from vpbench_anonymizers.v_cloak.wave_u_net import WaveUNet, decimate, interpolate
from vpbench_attackers.encoders.ge2e import GE2E
from vpbench_attackers.purifiers.filters import average, lowpass, quantize


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("method", "count", "mebibytes"), [(BatchMean, 9_131_520, 34.85), (VCloak, 17_477_355, None)]
)
def test_default_sizes_are_the_published_ones(method, count, mebibytes):
    network = method(Encoder()).network()
    assert sum(p.numel() for p in network.parameters() if p.requires_grad) == count
    if mebibytes:
        stored = sum(value.nbytes for value in network.state_dict().values())
        assert round(stored / 2**20, 2) == mebibytes


@torch.no_grad()
def test_every_branch_of_all_six_blocks_affects_the_output(speech):
    generator, audio = Generator().eval(), torch.from_numpy(speech[None, 8000:12000])
    before = generator(audio)
    assert len(generator.blocks) == 6
    for branch in (branch for block in generator.blocks for branch in block.branches):
        hook = branch.register_forward_hook(lambda module, inputs, output: 0 * output)
        assert (generator(audio) - before).abs().max() > 1e-6
        hook.remove()
    assert torch.equal(generator(audio), before)


@torch.no_grad()
def test_with_empty_branches_the_generator_is_the_papers_formula(speech):
    generator, audio = Generator(blocks=1).eval(), speech[8000:16000]
    for parameter in generator.parameters():
        parameter.zero_()
    sizes = {"n_fft": 510, "hop_length": 160, "win_length": 400}
    magnitudes, phases = librosa.magphase(librosa.stft(audio, pad_mode="reflect", **sizes))
    bins, frames = np.indices(magnitudes.shape)
    angles = frames / 10_000 ** (bins // 2 * 2 / 256)
    state = 16 * magnitudes + np.where(bins % 2, np.cos(angles), np.sin(angles))
    moved = magnitudes + 0.02 * (state - state.mean(0)) / state.std(0)
    expected = librosa.istft(moved * phases, length=len(audio), **sizes)
    assert np.abs(generator(torch.from_numpy(audio)[None])[0].numpy() - expected).max() < 1e-5
    assert torch.equal(positions(torch.tensor([[5]]))[0, 0], positions(torch.arange(9))[5])


def test_the_batch_mean_losses_by_hand():
    before, after = torch.tensor([[1.0, 0], [1, 0]]), torch.tensor([[3.0, 4], [5, 2]])
    angular = (3 / 5 + 5 / 29**0.5) / 2
    together = (24 / 25 + 26 / (5 * 29**0.5)) / 2  # the mean is (4, 3)
    terms = similarity([before], [after]).mean(), batch_mean([after])
    assert [term.item() for term in terms] == pytest.approx([angular, together])
    assert BatchMean(Encoder()).loss(0.2, *terms) == pytest.approx(0.1 + 0.1146 - 0.3370, abs=1e-4)
    apart = (together + 1 - 4 / 5) / 2  # the means are (4, 3) and (1, 0)
    assert two_means([torch.cat([after, before])]) == pytest.approx(apart)
    ablated = BatchMean(Encoder(), batch_mean_weight=0)
    assert ablated.loss(0.2, *terms) == pytest.approx(0.1 + 0.15 * angular)
    assert similarity([before, before], [after, before]).mean() == pytest.approx((angular + 1) / 2)


def test_the_perceptual_loss_by_hand():
    # One band, at a level where no frame is weighted. 16 times the power is 16^0.23 as loud.
    before, threshold = torch.full((1, 1, 32), 1e7 - 1e5), torch.zeros(1, 1)
    old = 0.1866 * 9.9e6**0.23
    added = old * (16**0.23 - 1.2) * (1.4 + 0.65 * 12)
    taken = old * (1 - 1.2 * 16**-0.23) * 1.4
    losses = [band_loss(before, before * gain, threshold) for gain in (1, 2, 16, 1 / 16)]
    assert losses == pytest.approx([0, 0, added, taken], rel=1e-3, abs=1e-4)


def test_the_perceptual_loss_orders_distortions_as_pesq_does(real_speech):
    audio, rng = real_speech[0][0], np.random.default_rng(0)
    noise = rng.normal(0, audio.std(), len(audio)).astype(np.float32)
    versions = [audio + g * n for g in (0.003, 0.03, 0.3) for n in (noise, lowpass(noise, 500))]
    versions += [audio, quantize(audio), average(audio)]
    ours = [perceptual_loss(torch.tensor(audio[None]), torch.tensor(v[None])) for v in versions]
    assert spearmanr(ours, [pesq.pesq(16000, audio, v, "wb") for v in versions])[0] < -0.8


def test_silence_has_finite_gradients():
    silence, generator = torch.zeros(2, 8000), Generator(1, 8)
    perturbed = generator(silence)
    (perceptual_loss(silence, perturbed) + masking.masking_loss(silence, perturbed)).backward()
    assert all(parameter.grad.isfinite().all() for parameter in generator.parameters())
    assert Spectrogram(silence).phases.abs().min() == 1


@pytest.mark.parametrize(
    ("cosine", "expected"),
    [(-0.5, 0 + 0.3 + 2 + 1), (0.2, 8 + 0.3 + 1.6 + 0.7), (0.3, 10 + 0.3 + 1 + 0.01)],
)
def test_v_cloaks_loss_by_hand(cosine, expected):
    assert total_loss(*torch.tensor([cosine, 3, 2, 1e4]).double()) == pytest.approx(expected)


def test_the_recogniser_weight_scales_only_its_own_loss():
    terms = torch.tensor([0.3, 3, 2, 1e4]).double()
    assert total_loss(*terms, recogniser_weight=5) == pytest.approx(10 + 0.3 + 5 * 1 + 0.01)
    assert "recogniser_weight 5 in place of 1" in VCloak(GE2E(), recogniser_weight=5).variant


def test_the_masking_threshold_by_hand():
    powers = np.zeros(1025)
    powers[127:130] = 1e7, 8e7, 1e7  # 80 dB at 1 kHz, which is 8.5105 Bark
    powers[132] = 1e7  # weaker, and within half a Bark
    assert masking.maskers(powers) == [(128, pytest.approx(80))]
    decibels = 10 * np.log10(masking.thresholds(torch.tensor(powers)[None])[0].numpy())
    peak = 80 - 6.025 - 0.275 * 8.5105
    at_750, at_1500 = peak - 27 * (8.5105 - 6.7705), peak - 12.2 * (11.1994 - 8.5105)
    in_quiet = 3.64 * 7**-0.8 - 6.5 * math.exp(-0.6 * 3.7**2) + 2.401 - 12
    assert decibels[[128, 96, 192, 896]] == pytest.approx(
        [peak, at_750, at_1500, in_quiet], abs=0.05
    )


def test_a_tone_hides_its_neighbour_and_not_a_far_one():
    def tone(hertz):
        return torch.sin(2 * torch.pi * hertz * torch.arange(4096.0).double() / 16000)[None].float()

    assert masking.masking_loss(tone(1000), 0.01 * tone(1062.5)) == 0
    # 56 dB in one bin and a quarter of that in each neighbour, over 1,025 bins.
    far = masking.masking_loss(tone(1000), 0.01 * tone(6000))
    assert far == pytest.approx(1.5 * 10**5.6 / 1025, rel=1e-2)


@torch.no_grad()
def test_the_wave_u_net_keeps_within_epsilon_and_heeds_its_throttle():
    network, audio = WaveUNet(8), 0.1 * torch.randn(1, 41_641).expand(2, -1)
    small, large = network(audio, torch.tensor([[0.01], [0.15]]))
    assert len(small) == 32_089
    assert [small.abs().max(), large.abs().max()] == pytest.approx([0.01, 0.15])
    assert (large.clamp(-0.01, 0.01) - small).abs().max() > 1e-3


def test_resampling_keeps_a_slow_wave_in_place():
    wave = torch.sin(torch.arange(401) / 20)[None, None]
    assert torch.allclose(decimate(wave)[..., 2:-2], wave[..., ::4][..., 2:-2], atol=0.01)
    assert torch.allclose(interpolate(wave[..., ::4])[..., 8:-8], wave[..., 8:-8], atol=0.01)
