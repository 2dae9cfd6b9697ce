"""Lists as other toolkits write them, and the slips that would lose rows without a word."""

import json

import lhotse
import numpy as np
import pytest

from vpbench import Clip, InputError
from vpbench.data.audio import write_audio
from vpbench.problems import Problems
from vpbench.protocol.corpus import load_corpus
from vpbench.protocol.document import Document, read_document


def tone(hertz, seconds=1):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(16000 * seconds) / 16000)).astype("f4")


def pitch_of(utterance):
    audio = Clip(utterance).audio
    return round(np.abs(np.fft.rfft(audio)).argmax() * 16000 / len(audio))


class Folder:
    """A corpus's folder, with `meeting.wav`: a second each of 100, 200 and 300 Hz."""

    def __init__(self, path):
        self.path = path
        self.save("meeting.wav", np.concatenate([tone(100), tone(200), tone(300)]))

    def write(self, name, *lines):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text("\n".join(lines), encoding="utf-8")
        return self.path / name

    def save(self, name, audio):
        write_audio(self.write(name), audio)

    def corpus(self, **data):
        problems = Problems()
        corpus = load_corpus(Document({"data": data}, data=self.path), self.path / ".c", problems)
        problems.raise_any()
        return corpus

    def load(self, **source):
        return self.corpus(train=source).train


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "path,speaker,start,end\nmeeting.wav,s,1.0,2",
        "path;speaker;Start Time;End Time\nmeeting.wav;s;0:01,0;00:00:02",
        "path,speaker,start_ms,duration_ms\nmeeting.wav,s,1000,1000",
        "ID,duration,wav,start,stop,spk_id\nu,3.0,$data_root/meeting.wav,16000,32000,s",
        '{"audio_filepath": "meeting.wav", "offset": 1, "duration": 1.0, "label": "s"}',
        '{"u": {"wav": "{data_root}/meeting.wav", "spk_id": "s", "start": 1, "end": 2}}',
        '[{"audio": {"path": "meeting.wav"}, "speaker_id": "s", "begin": 1, "end": 2}]',
    ],
)
def test_a_manifests_times_select_the_segment(folder, text):
    (utterance,) = folder.load(manifest=folder.write("list.txt", text).name)
    assert (utterance.speaker, utterance.seconds, pitch_of(utterance)) == ("s", 1, 200)


def test_a_blank_start_is_zero_and_a_duration_alone_cuts_nothing(folder):
    folder.write("a.csv", "path,speaker,offset,duration", "meeting.wav,s,,1")
    folder.write("b.csv", "path,speaker,duration", "meeting.wav,s,1")
    assert [folder.load(manifest=name)[0].seconds for name in ("a.csv", "b.csv")] == [1, 3]


@pytest.mark.parametrize("column", ["transcript", "Transcription", "wrd", "normalized_text"])
def test_the_text_is_read_under_its_usual_names(folder, column):
    folder.write("metadata.csv", f"file_name,speaker,{column}", "meeting.wav,s,good morning")
    assert folder.load(manifest="metadata.csv")[0].text == "good morning"


def with_splits(folder, *cells):
    for i in range(len(cells)):
        folder.save(f"{i}.wav", tone(100 + 10 * i))
    rows = [f"{i}.wav,s,{cell}" for i, cell in enumerate(cells)]
    return folder.write("list.csv", "path,speaker,split,text", *rows).name


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ((",a",), "list.csv:3: this row has no split"),
        (("NaN,a",), "list.csv:3: this row has no split"),
        (("trian,a",), "list.csv:3: .* no split 'trian'. Did you mean 'train'"),
        (("training,a",), "Did you mean 'train'"),
        (('train,"a', "train,b", 'train,c"'), "list.csv:3: a quote is misplaced"),
    ],
)
def test_a_row_that_would_vanish_is_reported(folder, cells, message):
    with pytest.raises(InputError, match=message):
        folder.load(manifest=with_splits(folder, "train,a", *cells), split="train")


def test_other_splits_are_left_out_and_case_does_not_matter(folder):
    cells = [f"{split},a" for split in ("train", "Train", "trial", "unused", "dev")]
    found = folder.load(manifest=with_splits(folder, *cells), split="train")
    assert [utterance.id for utterance in found] == ["0", "1"]


def test_an_unknown_gender_is_no_disagreement(folder):
    for i in range(4):
        folder.save(f"{i}.wav", tone(100 + 10 * i))
    folder.write("data/e/wav.scp", "0 0.wav", "1 1.wav")
    folder.write("data/e/utt2spk", "0 a", "1 b")
    sets = {"x": {"enrol": {"kaldi": "data/e"}, "trial": {"manifest": "list.csv"}}}
    folder.write("list.csv", "path,speaker,gender", "2.wav,a,f", "3.wav,b,f", "meeting.wav,b,")
    trials = folder.corpus(eval=sets).evals["x"]
    assert trials.rule == "same-gender"
    assert {utterance.gender for utterance in trials.enrol + trials.trial} == {"f"}


def test_a_source_of_another_kind_replaces_the_inherited_one(folder):
    folder.write("base.yaml", "data: {train: {manifest: list.csv, split: train, first: 1}}")
    child = folder.write("child.yaml", "extends: base.yaml", "data: {train: {folder: own}}")
    assert read_document(child, None, Problems()).values["data"]["train"] == {"folder": "own"}


def test_moved_audio_is_found_by_its_speakers_folder_and_is_never_anothers(folder):
    folder.write("list.csv", "path,speaker", "old/a/0.wav,a", "old/b/0.wav,b")
    folder.save("moved/a/0.flac", tone(110))
    folder.save("moved/b/0.flac", tone(120))
    assert list(map(pitch_of, folder.load(manifest="list.csv", audio="moved"))) == [110, 120]
    (folder.path / "moved/b/0.flac").unlink()
    with pytest.raises(InputError, match="no audio file named '0'"):
        folder.load(manifest="list.csv", audio="moved")


def test_libritts_has_its_genders_and_texts(folder):
    folder.save("tts/dev-clean/19/198/19_198_000001_000000.wav", tone(110))
    folder.write("tts/dev-clean/19/198/19_198_000001_000000.normalized.txt", "Two words.")
    folder.write("tts/speakers.tsv", "READER\tGENDER\tSUBSET", "19\tF\tdev-clean")
    (utterance,) = folder.load(librispeech="tts")
    assert (utterance.speaker, utterance.gender, utterance.text) == ("19", "f", "Two words.")


def test_kaldis_chapters_are_one_speaker_and_its_archives_are_read(folder):
    archive, entries = b"", []
    for name, hertz in (("19-198-0000", 110), ("19-227-0000", 120)):
        folder.save("part.wav", tone(hertz))
        archive += f"{name} ".encode()
        entries.append(f"{name} wav.ark:{len(archive)}")
        archive += (folder.path / "part.wav").read_bytes()
    folder.write("data/x/wav.ark").write_bytes(archive)
    folder.write("data/x/wav.scp", *entries)
    folder.write("data/x/utt2spk", "19-198-0000 19-198", "19-227-0000 19-227")
    found = [(u.speaker, u.session, pitch_of(u)) for u in folder.load(kaldi="data/x")]
    assert found == [("19", "198", 110), ("19", "227", 120)]


def test_lhotses_padded_and_appended_cuts_are_read_and_overlapping_ones_refused(folder):
    recording = lhotse.Recording.from_file(folder.path / "meeting.wav")

    def cut(second):
        said = lhotse.SupervisionSegment(f"u{second}", recording.id, 0, 1, speaker=f"s{second}")
        return lhotse.MonoCut(said.id, second, 1, 0, [said], recording=recording)

    def load(*cuts):
        folder.write("cuts.jsonl", *(json.dumps(each.to_dict()) for each in cuts))
        return [(u.speaker, pitch_of(u)) for u in folder.load(lhotse="cuts.jsonl")]

    expected = [("s0", 100), ("s1", 200), ("s2", 300)]
    assert load(cut(0).pad(duration=2, direction="both"), cut(2).append(cut(1))) == expected
    with pytest.raises(InputError, match="overlap"):
        load(cut(0).mix(cut(1)))
