"""Kaldi directories, the challenge's layouts, and Lhotse manifests."""

import shutil

import lhotse
import numpy as np
import pytest
import soundfile

import vpbench
from conftest import figure
from vpbench.data.audio import read_audio, write_audio
from vpbench.problems import Problems
from vpbench.protocol.corpus import load_corpus
from vpbench.protocol.document import Document, read_document

CLEAN = {
    "wav.scp": "007 data/x/wav/a.wav\nNA data/x/wav/é b.flac\n",
    "utt2spk": "007 0024\nNA NA\n",
    "spk2gender": "0024 f\nNA m\n",
    "text": "007 Hi, you\nNA No\n",
}
EXPECTED = [("007", "0024", "f", "a.wav", "Hi, you"), ("NA", "NA", "m", "é b.flac", "No")]


@pytest.fixture
def load(tmp_path, speech):
    (tmp_path / "data/x/wav").mkdir(parents=True)
    write_audio(tmp_path / "data/x/wav/a.wav", speech)
    write_audio(tmp_path / "data/x/wav/é b.flac", speech[::-1])

    def load(files=CLEAN, source=None, allow_commands=False):
        for name, text in files.items():
            (tmp_path / "data/x" / name).write_bytes(text.encode())
        values, problems = {"data": {"train": source or {"kaldi": "x"}}}, Problems()
        document = Document(values, data=tmp_path, allow_commands=allow_commands)
        corpus = load_corpus(document, tmp_path / "cache", problems)
        problems.raise_any()
        return corpus.train

    return load


def scp(first):
    return CLEAN | {"wav.scp": CLEAN["wav.scp"].replace("data/x/wav/a.wav", first)}


@pytest.mark.parametrize(
    "files",
    [
        CLEAN,
        {name: "\ufeff" + text.replace("\n", " \r\n\r\n") for name, text in CLEAN.items()},
        {n: "".join(r.replace(" ", "\t", 1) for r in t.splitlines(True)) for n, t in CLEAN.items()},
        {name: "\n".join(text.splitlines()[::-1]) for name, text in CLEAN.items()},
        CLEAN | {"spk2gender": "0024   Female\nNA M\n", "utt2dur": "007 1.5 \n"},
        scp("flac -c -d -s data/x/wav/a.wav |"),
        scp("/usr/bin/flac -cds 'data/x/wav/a.wav'|"),
        scp("sox data/x/wav/a.wav -t wav - |"),
        scp("sox -t wav data/x/wav/a.wav -r 16000 -b 16 -t wav - |"),
        scp("wav/a.wav"),
    ],
)
def test_ordinary_variants_of_a_kaldi_directory_read_alike(load, files):
    assert [(u.id, u.speaker, u.gender, u.path.name, u.text) for u in load(files)] == EXPECTED


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav.scp": CLEAN["wav.scp"]}, "no Kaldi directory: it has no utt2spk"),
        (CLEAN | {"utt2spk": "007 0024\n"}, "wav.scp:2: 'NA' is not in utt2spk"),
        (CLEAN | {"utt2spk": CLEAN["utt2spk"] + "x y\n"}, "utt2spk: 'x' is not in wav.scp"),
        (CLEAN | {"utt2spk": "007 0024 x\nNA NA"}, "utt2spk:1: expected `utterance speaker`"),
        (CLEAN | {"text": "007 a\n\n007 b\n"}, "text:3: '007' is already on line 1"),
        (CLEAN | {"spk2gender": "0024 w\n"}, "spk2gender:1: gender 'w' is not understood"),
        (scp("data/x/wav/aa.wav"), "wav.scp:1: there is no file .*Did you mean 'a.wav'"),
        (scp("sox data/x/wav/a.wav -t wav - speed 0.9 |"), "wav.scp:1: .* pass --allow-commands"),
        (scp("sox data/x/wav/a.wav -r 8000 -t wav - |"), "pass --allow-commands"),
        (CLEAN | {"segments": "007 007 2 1\nNA NA 0 1"}, "segments:1: expected `utterance rec"),
        (CLEAN | {"segments": "007 007 0 1\nNA NA 1 99"}, "segments:2: .* no segment from 1 to 99"),
        (CLEAN | {"segments": "007 7 0 1\nNA NA 0 1"}, "segments:1: the recording '7' is not in"),
    ],
)
def test_a_fault_in_a_kaldi_directory_is_named_with_its_line(load, files, message):
    with pytest.raises(vpbench.InputError, match=message):
        load(files)


def test_a_command_runs_only_with_the_flag_and_again_when_its_input_changes(load, tmp_path, speech):
    files = scp("echo >> ran; cat data/x/wav/a.wav |")
    with pytest.raises(vpbench.InputError, match="--allow-commands"):
        load(files)
    assert not (tmp_path / "ran").exists()
    first = load(files, allow_commands=True)[0]
    assert first == load(files, allow_commands=True)[0] == load()[0]
    assert (tmp_path / "ran").read_text() == "\n"
    write_audio(tmp_path / "data/x/wav/a.wav", speech[:8000])
    assert load(files, allow_commands=True)[0].seconds == 0.5
    with pytest.raises(vpbench.InputError, match=r"wav\.scp:1: .* status 1: cat: absent"):
        load(scp("cat absent | cat |"), allow_commands=True)


@pytest.mark.parametrize("rate", [16000, 8000])
def test_segments_and_channels_are_what_lhotse_reads(load, tmp_path, speech, rate):
    file = tmp_path / "call.wav"
    soundfile.write(file, np.column_stack([speech, speech[::-1]]), rate)
    recording = lhotse.Recording.from_file(file)
    spans = {"007": (0.25, 1.0, 0, "0024"), "NA": (0.5, recording.duration - 0.5, 1, "NA")}
    supervisions = lhotse.SupervisionSet.from_segments(
        lhotse.SupervisionSegment(name, "call", *span[:3], "Hi", speaker=span[3], gender="F")
        for name, span in spans.items()
    )
    recordings = lhotse.RecordingSet.from_recordings([recording])
    for ending in ("jsonl.gz", "json"):
        recordings.to_file(tmp_path / f"c_recordings_dev.{ending}")
        supervisions.to_file(tmp_path / f"c_supervisions_dev.{ending}")
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
    cuts.trim_to_supervisions(keep_overlapping=False).to_file(tmp_path / "cuts.jsonl")
    kaldi = {"wav.scp": f"call {file}\n", "segments": "007 call 0.25 1.25 0\nNA call 0.5 -1 1\n"}
    kaldi |= {"spk2gender": "0024 f\nNA f\n", "text": "007 Hi\nNA Hi\n"}
    found = load(CLEAN | kaldi)
    for name in ("c_supervisions_dev.jsonl.gz", "c_recordings_dev.json", "cuts.jsonl"):
        assert load({}, {"lhotse": name}) == found, name
    assert found[0].sha256 != found[1].sha256
    for utterance, (start, seconds, channel, _) in zip(found, spans.values(), strict=True):
        samples = recording.load_audio(channel, start, seconds)[0]
        soundfile.write(tmp_path / "expected.wav", samples, rate)
        expected, clip = read_audio(tmp_path / "expected.wav"), vpbench.Clip(utterance)
        assert utterance.seconds == pytest.approx(seconds)
        assert np.allclose(clip.audio, expected, atol=1e-4)
        assert np.array_equal(clip.excerpt(900, 10**7), clip.audio[900:])
    with pytest.raises(vpbench.InputError, match="name one manifest"):
        load({}, {"lhotse": str(tmp_path)})
    cuts.perturb_speed(1.1).to_file(tmp_path / "cuts.jsonl")
    with pytest.raises(vpbench.InputError, match=r"cuts\.jsonl:1: .* is augmented"):
        load({}, {"lhotse": "cuts.jsonl"})
    (tmp_path / "c_supervisions_dev.jsonl.gz").write_bytes(b"\x1f\x8b")
    with pytest.raises(vpbench.InputError, match="cannot read"):
        load({}, {"lhotse": "c_supervisions_dev.jsonl.gz"})


def test_the_challenges_test_lists_read_unchanged(shared, tmp_path):
    """With a short stand-in for each recording, at the path that wav.scp gives."""
    shutil.copytree(shared / "corpora" / "vpc", tmp_path / "data")
    (tmp_path / "data/libri_test/wav").mkdir(parents=True)
    for listing in tmp_path.glob("data/*/wav.scp"):
        for line in listing.read_text().splitlines():
            write_audio(tmp_path / line.split()[1], np.full(160, 0.1))
    problems = Problems()
    document = read_document("vpc2024", tmp_path, problems)
    document.apply(["data.train=null", "data.eval.libri_dev=null"], problems)
    trials = load_corpus(document, tmp_path / "cache", problems).evals["libri_test"]
    assert not problems and len(trials.enrol) == 438 and all(u.text for u in trials.trial)
    is_target, groups = trials.is_target(), trials.groups()
    counts = [(is_target[groups[g]].sum(), (~is_target[groups[g]]).sum()) for g in "fm"]
    assert counts == [(548, 11_196), (449, 9_457)]


def lay_out(project, name, rows, enrolled=()):
    """A directory as the challenge has them, and its anonymized copy."""
    for suffix, gain in (("", 1), ("_half", 0.5)):
        (folder := project.folder / "vpc" / "data" / f"{name}{suffix}" / "wav").mkdir(parents=True)
        for row in rows:
            write_audio(folder / f"{row['utterance']}.wav", gain * read_audio(row["path"]))
    lines = {
        "wav.scp": [f"{r['utterance']} data/{name}/wav/{r['utterance']}.wav" for r in rows],
        "utt2spk": [f"{r['utterance']} {r['speaker']}" for r in rows],
        "spk2gender": sorted({f"{r['speaker']} {r['gender']}" for r in rows}),
        "trials": [
            f"{speaker} {r['utterance']} {'non' * (speaker != r['speaker'])}target"
            for speaker in enrolled
            for r in rows
        ],
    }
    for file, content in lines.items():
        if content:
            project.write(f"vpc/data/{name}/{file}", "\n".join(content))


def test_the_challenges_layouts_with_anonymized_copies_and_its_summary_file(project):
    rows = {s: [r for r in project.rows if r["split"] == s] for s in ("train", "enrol", "trial")}
    enrolled = [row for row in rows["enrol"] if not row["speaker"].endswith("02")]
    speakers = sorted({row["speaker"] for row in enrolled})
    lay_out(project, "train-clean-360", rows["train"])
    lay_out(project, "libri_test_enrolls", rows["enrol"])
    project.write(
        "vpc/data/libri_test_enrolls/enrolls", "\n".join(r["utterance"] for r in enrolled)
    )
    for gender in "fm":
        own = [row for row in rows["trial"] if row["gender"] == gender]
        lay_out(
            project, f"libri_test_trials_{gender}", own, [s for s in speakers if s[5] == gender]
        )
    project.write(
        "protocol.yaml",
        """
        extends: vpc2024
        data: {eval: {libri_dev: null}}
        encoders: {ecapa: {use: quick.py:spectrum, preset: null, train: null}}
        anonymizers: {mcadams: null, half: {use: precomputed, folder: "*_half"}}
        attackers:
          asv-eval: {use: quick.py:Cosine}
          asv-eval-anon: {use: quick.py:Centred, snorm: null}
        utility: null
        """,
    )
    results = project.run(data=project.folder / "vpc")
    assert not results.failures and results.leaderboard["rank"][0] == 1
    eers = [figure(results, "half", "unlink_eer", "asv-eval-anon", gender) for gender in "fm"]
    sections = (project.out / "challenge" / "result_for_rank_half").read_text().split("\n\n")
    assert sections[0].startswith("---- ASV_eval results ----\n")
    assert [line.split() for line in sections[1].splitlines()] == [
        ["----", "ASV_eval^anon", "results", "----"],
        ["dataset", "split", "gender", "enrollment", "trial", "EER"],
        *(
            [str(i), "libri", "test", g, "anon", "anon", f"{eers[i]:.3f}"]
            for i, g in enumerate("fm")
        ),
    ]
    data = project.folder / "vpc" / "data"
    assert not any(n for _, n in project.check(data=data)["half"].values())
    (next(data.glob("libri_test_trials_m_half/wav/*"))).unlink()
    assert "has no file for the trial utterance" in project.problems(data=data)

    lay_out(project, "libri_test_trials_mixed", rows["trial"], speakers)
    mixed = ["data.eval.libri_test.trial.kaldi=libri_test_trials_mixed", "ranking.group=all"]
    figures = project.run(data=data, only="original", set=mixed).figures
    assert set(figures.query("group == 'all'").n) == {4 * len(rows["trial"])}
