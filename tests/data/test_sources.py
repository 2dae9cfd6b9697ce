import json
import runpy
import shutil

import pytest

from conftest import DEMO, read_rows
from vpbench import InputError
from vpbench.data.audio import read_audio
from vpbench.data.folder import read_folder
from vpbench.data.inventory import read_ids, take_inventory
from vpbench.data.librispeech import read_librispeech
from vpbench.data.manifest import read_manifest
from vpbench.data.trial_lists import read_trials
from vpbench.data.trials import generate_trials
from vpbench.dsp.vectors import unit
from vpbench.problems import Problems
from vpbench.protocol.corpus import load_corpus
from vpbench.protocol.document import BUNDLED, read_document

CLEAN = 'utterance,speaker,gender,path,text\n007,0024,f,é a.ogg,"Hi, you"\nNA,NA,m,b.ogg,No\n'
EXPECTED = [("007", "0024", "f", "é a.ogg", "Hi, you"), ("NA", "NA", "m", "b.ogg", "No")]
KEYS = ("Utterance", "label", "gender", "path", "text")
JSON_LINES = "\n".join(json.dumps(dict(zip(KEYS, row, strict=True))) for row in EXPECTED)


@pytest.fixture
def load(tmp_path):
    for i, name in enumerate(["é a.ogg", "b.ogg"]):
        shutil.copy(DEMO / "eval-f00" / f"0{i}.ogg", tmp_path / name)

    def load(text, name="m.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return take_inventory(read_manifest(tmp_path / name), tmp_path / "cache")

    return load


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", CLEAN),
        ("m.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("m.csv", "\n" + CLEAN.replace("No\n", "No  \n,,,,\n\n")),
        ("m.csv", CLEAN.replace(",", ";").replace("Hi;", "Hi,")),
        ("m.tsv", CLEAN.replace(",", "\t").replace("Hi\t", "Hi,")),
        ("m.csv", CLEAN.replace(",", ", ").replace("Hi,  ", "Hi, ")),
        ("m.csv", CLEAN.replace("speaker,gender", "SPEAKER, Gender").replace(",f,", ",Female,")),
        ("m.csv", CLEAN.replace("speaker", "client_id").replace("text", "sentence")),
        ("m.csv", "\n".join(CLEAN.splitlines()[i] for i in (0, 2, 1))),
        ("m.csv", CLEAN.replace(",b.ogg", ",{root}/b.ogg")),
        ("m.jsonl", JSON_LINES),
        ("m.txt", JSON_LINES),
    ],
)
def test_ordinary_variants_of_a_manifest_read_alike(load, name, text):
    assert [(u.id, u.speaker, u.gender, u.path.name, u.text) for u in load(text, name)] == EXPECTED


def test_a_quote_that_common_voice_leaves_open_swallows_no_rows(load):
    found = load('client_id\tpath\tsentence\nx\tb.ogg\t"Open\ny\té a.ogg\tshut"\n', "m.tsv")
    assert [(u.id, u.text) for u in found] == [("b", '"Open'), ("é a", 'shut"')]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("speaker", "speakr"), "m.csv:1: no column is named 'speaker'.*'speakr'"),
        (CLEAN.replace("b.ogg", "bb.ogg"), "m.csv:3: there is no file .*Did you mean 'b.ogg'"),
        (CLEAN.replace("NA,NA", "007,NA"), "m.csv:3: the id '007' .* also that of .*m.csv:2"),
        (CLEAN.replace("NA,NA", "NA,0024"), "m.csv:3: speaker '0024' is listed as both"),
        (CLEAN.replace("NA,NA", "NA,"), "m.csv:3: this row has no speaker"),
        (CLEAN.replace(",m,", ",2,"), "m.csv:3: gender '2' is not understood"),
        (CLEAN.replace('"', ""), "m.csv:2: this row has 6 cells, and the header 5"),
        (CLEAN.replace('you"', "you"), "m.csv:2: a quote is misplaced"),
        (CLEAN.replace("b.ogg", "m.csv"), "m.csv:3: .*m.csv is truncated or cannot be decoded"),
    ],
)
def test_a_fault_in_a_manifest_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_another_encoding_is_named_as_the_cause(load, encoding):
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(CLEAN, encoding=encoding)


def test_changed_audio_gets_a_new_hash_under_its_old_name_and_time(load, tmp_path):
    before = load(CLEAN)
    shutil.copy2(tmp_path / "é a.ogg", tmp_path / "b.ogg")
    assert load(CLEAN)[1].sha256 == before[0].sha256 != before[1].sha256


def test_a_folder_has_a_subfolder_for_each_speaker(tmp_path):
    for name in ["ann/x/1.WAV", "bob/1.ogg", "bob/._1.ogg", "bob/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = [item.utterance for item in read_folder(tmp_path)]
    assert [(u.id, u.speaker, u.session) for u in found] == [
        ("ann/x/1", "ann", "x"),
        ("bob/1", "bob", None),
    ]
    (tmp_path / "loose.wav").touch()
    with pytest.raises(InputError, match=r"subfolder for each speaker.*loose\.wav"):
        read_folder(tmp_path)


def test_a_list_of_ids_may_be_untidy_but_not_repeat_itself(tmp_path):
    (tmp_path / "l").write_bytes(b"\xef\xbb\xbf0024 \r\n\r\nb\t\r\n")
    assert list(read_ids(tmp_path / "l")) == ["0024", "b"]
    (tmp_path / "l").write_text("a\nb\na\n")
    with pytest.raises(InputError, match="l:3: 'a' is already on line 1"):
        read_ids(tmp_path / "l")


def test_trial_lists(load, tmp_path):
    utterances, file = load(CLEAN), tmp_path / "trials"
    file.write_text("NA\t007  nontarget \n\n0024 007 Target\n")
    trials = read_trials(utterances, utterances, file)
    assert trials.pairs().tolist() == [[0, 0], [1, 0]]
    assert trials.is_target().tolist() == [True, False]
    for text, message in {
        "NA 008 target": "trials:1: '008' is not among the trial utterances",
        "24 007 target": "trials:1: speaker '24' has no enrolment",
        "NA 007 target": "trials:1: this is marked target, but '007' is spoken by '0024'",
        "NA 007 nontarget": "no target trials",
        "NA NA target\nNA NA target": "trials:2: this trial is already on line 1",
    }.items():
        file.write_text(text)
        with pytest.raises(InputError, match=message):
            read_trials(utterances, utterances, file)


def test_same_gender_trials_need_genders(load):
    utterances = load(CLEAN.replace(",m,", ",,"))
    assert len(generate_trials(utterances, utterances, "all").pairs()) == 4
    with pytest.raises(InputError, match="unknown for NA"):
        generate_trials(utterances, utterances, "same-gender")


def test_libri_mini_is_the_published_split(shared, tmp_path):
    problems = Problems()
    document = read_document("libri-mini", shared / "corpora", problems)
    corpus = load_corpus(document, tmp_path, problems)
    trials = corpus.evals["libri"]
    assert not problems
    sizes = [len(s) for s in (trials.enrol, trials.trial, corpus.train, corpus.targets)]
    assert sizes == [160, 320, 1255, 136]
    assert (len(trials.pairs()), trials.is_target().sum()) == (6400, 320)
    assert all(u.text and u.gender and u.session for u in corpus.train)


def test_libri_small_adds_training_speakers_who_have_no_other_role():
    def listed(*files):
        return {name for file in files for name in (BUNDLED / file).read_text().split()}

    small, mini = listed("libri-small/train.txt"), listed("libri-mini/train.txt")
    others = listed(*(f"libri-mini/{role}.txt" for role in ("train", "target", "enrol", "trial")))
    added = {name.split("-")[0] for name in small - mini}
    assert mini < small and len(added) == 221
    assert added.isdisjoint(name.split("-")[0] for name in others)


def test_a_librispeech_subset_finds_the_genders_above_it(shared):
    found = read_librispeech(shared / "corpora" / "LibriSpeech" / "test-clean")
    assert {item.utterance.gender for item in found} == {"f", "m"}


def test_voxcelebs_lists_compare_single_utterances(project):
    rows = [row for row in project.rows if row["split"] == "trial"]
    for row in rows:
        file = project.folder / "wav" / row["speaker"] / "video" / f"{row['utterance']}.wav"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(row["path"])
    name = {row["utterance"]: f"{row['speaker']}/video/{row['utterance']}" for row in rows}
    pairs = [(a, b) for a in rows[::3] for b in rows[1::3]]
    lines = [
        f"{int(a['speaker'] == b['speaker'])} {name[a['utterance']]}.wav {name[b['utterance']]}.wav"
        for a, b in pairs
    ]
    project.write("veri.txt", "\r\n".join(lines))
    vox = {"enrol": {"folder": "wav"}, "trial": {"folder": "wav"}, "trials": "veri.txt"}
    results = project.extend(data={"eval": {"small": None, "vox": vox}}).run()
    assert "both enrolment and trials" not in results.text("csv")
    scores = read_rows(project.out / "scores" / "original" / "vox.lazy.deid.csv")
    found = {(row["enrol"], row["trial"]): float(row["score"]) for row in scores}
    spectrum = runpy.run_path(project.folder / "quick.py")["spectrum"]
    assert len(found) == len(pairs)
    for pair in pairs[::17]:
        left, right = (unit(spectrum(read_audio(row["path"]))) for row in pair)
        assert found[tuple(name[row["utterance"]] for row in pair)] == pytest.approx(left @ right)
    project.write("veri.txt", f"{lines[0]}\n0{lines[0][1:]}\n1 a.wav b.wav\nx y target\n")
    problems = project.problems()
    assert "veri.txt:2: this is marked 0" in problems and "veri.txt:4: expected `1 " in problems
    assert "veri.txt:3: 'a' is not among the enrolment utterances" in problems


def test_a_folder_takes_transcripts_and_a_range_of_each_speaker(project):
    for name in ("S1/b", "S1/a", "S1/c", "S2/d", "S2/e"):
        (project.folder / "wav" / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / "wav" / f"{name}.wav").symlink_to(project.rows[0]["path"])

    def train(text, **keys):
        project.write("text", text)
        source = {"folder": "wav", "transcripts": "text", **keys}
        problems = Problems()
        file = project.write("p.yaml", json.dumps({"data": {"train": source}}))
        corpus = load_corpus(read_document(file, None, problems), project.cache, problems)
        return "\n".join(map(str, problems)) or {u.id: u.text for u in corpus.train}

    text = "\ufeffb 甚至  出现\r\nS2/e\tone two \r\nelse three\r\n"
    assert train(text, skip=1, first=1) == {"S1/b": "甚至 出现", "S2/e": "one two"}
    assert train(text, first=1) == {"S1/a": None, "S2/d": None}
    assert "no speaker has more than 3" in train(text, skip=3)
    assert "text:2: 'a' is already on line 1" in train("a x\na y")
    assert "no line starts with an utterance's id, such as 'S1/a'" in train("a,x")
