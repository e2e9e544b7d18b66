"""A change folder that epcv wrote in state format 1. Every later version must open it: never write it again."""

import json
import shutil
import zlib
from pathlib import Path

import pytest

from epcv.change.store import Store, parse_state
from tests.support.project import FOLDER, KEY, NAME

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1" / NAME


def test_it_opens_whole():
    data = (FIXTURE / "state.json").read_bytes()
    written, read = json.loads(data), parse_state(data, FIXTURE).model_dump(mode="json")

    def lost(old, new, where):
        if isinstance(old, dict):
            return [place for key in old for place in lost(old[key], new.get(key), f"{where}.{key}")]
        if isinstance(old, list):
            return [place for pair in zip(old, new, strict=True) for place in lost(*pair, where)]
        return [] if old == new else [where]

    assert written["version"] == 1 and lost(written, read, "state") == []


def test_it_opens_as_a_live_store(tmp_path):
    data = (FIXTURE / "state.json").read_bytes()
    body = data.rstrip()[:-1]
    (tmp_path / "state.json").write_bytes(b'%b,"seal":%d}\n' % (body, zlib.crc32(body)))
    assert Store(tmp_path).read() == parse_state(data, FIXTURE)


@pytest.mark.flows
def test_it_continues_in_a_fresh_repository(project):
    shutil.copytree(FIXTURE, project.root / FOLDER)
    project.write("shop/rate01.py", "PERCENT = 1\n")
    project.commit_all()
    status = project.status()
    tasks = [(task["status"], task["attempts"]) for task in status["tasks"]]
    assert (status["state"], tasks) == ("failed", [("done", 1), ("failed", 2), ("blocked", 0)])
    project.epcv("reset", KEY, "02")
    said = project.epcv("run", KEY, "--no-wait")
    assert "edited since it was approved" not in said
    project.assert_only("02", "03")
    assert [call["role"] for call in project.calls()] == ["coder", "verifier", "coder", "verifier", "inspector"]
