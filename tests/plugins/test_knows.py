"""What attackers and encoders see of evaluation clips."""

import json

import pytest

from conftest import figure

SPIES = """\
import json, pathlib, zlib
from dataclasses import dataclass
import numpy as np
import vpbench

def note(who, clip):
    u = clip.utterance
    seen = dict(vars(u), path=str(u.path), target=clip.target and clip.target.speaker)
    seen = {k: v for k, v in seen.items() if k[0] != "_"} | {"heard": len(clip.audio) / 16000}
    with pathlib.Path(__file__).with_name(who).open("a") as file:
        print(json.dumps(seen), file=file)

class Cut(vpbench.Anonymizer):
    converts = True
    def anonymize(self, clip):
        return clip.audio[:8000]

@dataclass
class Spy(vpbench.Attacker):
    log: str
    encoder: vpbench.Encoder
    knows: list[str] | None = None
    def embed(self, clip):
        note(self.log, clip)
        return self.encoder.embed(clip)

class Blind(vpbench.Encoder):
    knows = ()
    def embed(self, clip):
        note("encoder", clip)
        return clip.audio[4000:4010] + 1

class Gendered(vpbench.Encoder):
    def embed(self, clip):
        return clip.audio[4000:4010] + {"f": 1, "m": -1}[clip.utterance.gender]

@dataclass
class Cheat(vpbench.Attacker):
    knows: list[str] | None = None
    def embed(self, clip):
        return np.random.default_rng(zlib.crc32(clip.utterance.speaker.encode())).normal(size=32)
"""


def attackers_in(project):
    return json.loads((project.out / "run.json").read_text())["attackers"]


def test_each_sees_the_audio_and_what_it_declares(project):
    project.write("spies.py", SPIES)
    declared = {"nothing": [], "some": ["gender", "target"], "undeclared": None}
    spies = {
        name: {"use": "spies.py:Spy", "log": name, "encoder": "blind", "knows": knows}
        for name, knows in declared.items()
    }
    project.extend(
        encoders={"blind": "spies.py:Blind"}, anonymizers={"cut": "spies.py:Cut"}, attackers=spies
    )
    assert not project.run().failures
    seen = {
        who: list(map(json.loads, (project.folder / who).read_text().splitlines()))
        for who in (*declared, "encoder")
    }
    for who, clips in seen.items():
        assert all(clip["seconds"] == pytest.approx(clip["heard"], abs=1e-3) for clip in clips)
        assert {clip["speaker"] for clip in clips} == {""}
        assert ("eval" in json.dumps(clips)) == (who == "undeclared")
    for clip in seen["nothing"] + seen["encoder"]:
        blanks = [clip[name] for name in ("gender", "text", "session", "target", "sha256")]
        assert not any(blanks) and clip["path"] == "."
    assert len({clip["id"] for clip in seen["nothing"]}) == len(
        {clip["id"] for clip in seen["undeclared"]}
    )
    assert {clip["gender"] for clip in seen["some"]} == {"f", "m"}
    assert all(bool(clip["target"]) == (clip["heard"] == 0.5) for clip in seen["some"])
    assert all(clip["text"] and not clip["target"] for clip in seen["undeclared"])
    assert not any("eval" in clip["path"] for clip in seen["undeclared"] if clip["heard"] == 0.5)
    stored = attackers_in(project)
    assert [stored[name]["knows"] for name in declared] == [[], ["gender", "target"], []]
    assert [stored[name]["reads"] for name in (*declared, "lazy")] == [
        [],
        [],
        ["path", "target"],
        [],
    ]


def test_a_cheat_gains_nothing_unless_it_says_so_and_an_older_encoder_keeps_its_gender(project):
    project.write("spies.py", SPIES)
    attackers = {
        "cheat": "spies.py:Cheat",
        "oracle": {"use": "spies.py:Cheat", "knows": ["speaker"]},
        "older": {"use": "lazy-informed", "encoder": "gendered"},
        "both": {"use": "fusion", "attackers": ["cheat", "older"], "folds": 1},
    }
    results = project.extend(encoders={"gendered": "spies.py:Gendered"}, attackers=attackers).run()
    assert not results.failures
    assert [figure(results, "original", "unlink_eer", name) for name in ("cheat", "oracle")] == [
        50,
        0,
    ]
    reads = {name: stored["reads"] for name, stored in attackers_in(project).items()}
    assert reads == {
        "lazy": [],
        "cheat": ["speaker"],
        "oracle": [],
        "older": ["gender"],
        "both": ["gender", "speaker"],
    }
    assert "Did you mean 'speaker'" in project.problems(set="attackers.oracle.knows=[speakr]")
