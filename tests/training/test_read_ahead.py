"""Reading for a GPU in processes, here on the pretend one."""

import os
from dataclasses import replace

import pytest
import torch

from conftest import demo_clips, training_in
from pretend_gpu import pretend_gpu
from vpbench import Clip, Recipe
from vpbench.data.audio import AudioError
from vpbench.training import chunks, read_ahead
from vpbench.training.chunks import Chunks, audio_chunk
from vpbench_attackers.encoders.ecapa import ECAPA

RECIPE = Recipe(epochs=1, batch=4, chunk_seconds=1.0)
pytestmark = pytest.mark.filterwarnings("ignore:'pin_memory' argument")


@pytest.fixture
def forks(monkeypatch):
    """Lets a few chunks be enough for processes, and lists those that were started."""
    started, fork = [], os.fork
    monkeypatch.setattr(chunks, "LEAST_CHUNKS_FOR_PROCESSES", 8)
    monkeypatch.setattr(os, "fork", lambda: started.append(fork()) or started[-1])
    return started


def test_processes_give_the_batches_of_threads_and_draw_no_random_number(forks):
    on_cpu = Chunks(demo_clips("train")[::16], audio_chunk, RECIPE, "cpu")
    expected = list(on_cpu.shuffled(seed=0, epoch=1, skip=1))
    assert not forks
    state = torch.get_rng_state()
    with pretend_gpu():
        batches = replace(on_cpu, device="cuda").shuffled(seed=0, epoch=1, skip=1)
        found = [(inputs.cpu(), clips) for inputs, clips in batches]
    assert forks and torch.equal(state, torch.get_rng_state())
    for (inputs, clips), (expected_inputs, expected_clips) in zip(found, expected, strict=True):
        assert torch.equal(inputs, expected_inputs) and clips == expected_clips


def test_a_damaged_file_raises_its_own_error(tmp_path):
    (tmp_path / "a.flac").write_bytes(b"fLaC and no more")
    clip = Clip(replace(demo_clips("train")[0].utterance, path=tmp_path / "a.flac"))
    with pytest.raises(AudioError) as caught:
        list(read_ahead.in_processes(lambda job: torch.from_numpy(job.excerpt(0, 9)), [clip]))
    assert "Traceback" not in str(caught.value)


def test_an_encoders_own_chunks_are_cut_in_its_process_where_it_can_use_the_gpu(forks, tmp_path):
    class Augmented(ECAPA):
        def chunk(self, clip, seconds, position):
            return -super().chunk(clip, seconds, position)

    for kind in (Augmented, ECAPA):
        encoder = kind(width=8, train=RECIPE)
        encoder.device = "cuda"
        with pretend_gpu():
            encoder.fit(training_in(tmp_path / kind.__name__, demo_clips("train")[::4]))
        assert bool(forks) == (kind is ECAPA)
