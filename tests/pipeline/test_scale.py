"""Large corpora: few tasks, the same batches and results, and arrays that go straight to disk."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors.numpy import load_file

from vpbench import Utterance
from vpbench.pipeline.plan import attack_plan
from vpbench.pipeline.tasks import speech
from vpbench.pipeline.tasks.array_file import array_file


def utterances(lengths):
    return [Utterance(f"{i:06}", "s", Path(), seconds=seconds) for i, seconds in enumerate(lengths)]


def batches(parts, size):
    return [
        [part.shard.utterances[i].id for i in batch]
        for part in parts
        for batch in part.shard.batches(size, by_length=True)
    ]


def test_the_challenges_training_set_makes_a_few_hundred_shards():
    every = utterances(np.random.default_rng(0).uniform(8, 17, 104_014).tolist())
    parts = speech.shards(every)
    assert 200 < len(parts) <= 400
    assert [utterance for part in parts for utterance in part.shard.utterances] == every
    assert max(map(len, batches(parts, 1000))) <= 150 / 8


@given(st.lists(st.floats(0.1, 200), max_size=150), st.integers(1, 40), st.integers(1, 5))
def test_larger_shards_give_a_plugin_the_same_batches(lengths, size, most):
    every = utterances(lengths)
    expected = batches(speech.shards(every), size)
    assert sorted(name for batch in expected for name in batch) == [u.id for u in every]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(speech, "MOST_SHARDS", most)
        assert batches(speech.shards(every), size) == expected


def test_larger_shards_and_smaller_tasks_give_the_same_results(project, monkeypatch):
    project.extend(
        anonymizers={"mix": "quick.py:Mix"},
        attackers={"t": {"use": "quick.py:Centred", "encoder": "spectrum"}},
        utility={"snr": "quick.py:snr"},
    )
    expected = (project.run().folder / "results.csv").read_text()
    monkeypatch.setattr(speech, "MOST_SHARDS", 1)
    monkeypatch.setattr(attack_plan, "EMBEDDED_SECONDS", 1)
    assert project.check()["mix"]["anonymize"][1] > 0
    assert (project.run().folder / "results.csv").read_text() == expected


FLOATS = arrays(st.sampled_from(["<f2", "<f4", "<f8", ">f4"]), array_shapes(max_dims=4))


@given(st.lists(FLOATS, min_size=1, max_size=5))
def test_safetensors_reads_what_was_written_one_array_at_a_time(tmp_path_factory, written):
    file = tmp_path_factory.mktemp("arrays") / "file"
    with array_file(file, len(written)) as append:
        for array in written:
            append(array.T)
    read = load_file(file)
    assert len(read) == len(written)
    for i, array in enumerate(written):
        assert read[str(i)].itemsize == array.itemsize
        assert np.array_equal(read[str(i)], array.T, equal_nan=True)


def test_written_arrays_do_not_stay_in_memory(tmp_path):
    tracemalloc.start()
    with array_file(tmp_path / "file", 20) as append:
        for _ in range(20):
            append(np.ones(250_000, np.float32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6 < 20e6 < (tmp_path / "file").stat().st_size
