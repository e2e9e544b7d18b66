"""When a fix round continues the coder's conversation, and when it starts afresh."""

import shutil
from dataclasses import replace

import pytest

from epcv.blocks.agents.base import AgentFailure, AgentResult
from epcv.blocks.agents.registry import agent_for
from epcv.errors import Stopped
from epcv.flows import rounds
from epcv.tasks import ask
from tests.run import jobs
from tests.support.project import CHECK, FOLDER, miss


class Resumable:
    """The scripted agent, with conversations. It notes the calls that it is given."""

    saved_key = ""

    def __init__(self):
        self.calls = []
        self.forgets = False

    def made_for(self, settings):
        self.settings = settings
        return self

    def key_environment(self, *_):
        return {}

    def logins(self, role, root):
        return []

    def call(self, call):
        self.calls.append(call)
        if call.resume and self.forgets:
            return AgentResult(failure=AgentFailure("crash", "No conversation has that id."))
        result = agent_for(self.settings).call(replace(call, resume=None))
        return replace(result, conversation=call.resume or f"talk-{len(self.calls)}")

    def of(self, role):
        return [call for call in self.calls if call.role.name == role]

    def resumed(self):
        return [call.resume for call in self.of("coder")]


@pytest.fixture
def agent(shop, monkeypatch):
    agent = Resumable()
    monkeypatch.setattr(ask, "agent_for", agent.made_for)
    monkeypatch.setattr(rounds, "explore_failure", rounds.explore_failure.fn)
    shop.configure(checks=[CHECK])
    shop.write_plan(1)
    (shop.root / FOLDER / "03-tasks-02-rate.md").unlink()
    shop.commit_all()
    shop.script({"coder": [miss("01"), {}]})
    return agent


def test_a_fix_round_sends_only_the_new_failure(shop, agent):
    again = {"run": "echo 'PERCENT = 13579' > shop/rate01.py"}
    shop.script({"coder": [miss("01"), again, {}]})
    jobs.work(shop, jobs=1)
    first, second, third = agent.of("coder")
    assert agent.resumed() == [None, "talk-1", "talk-1"]
    assert "987654" in second.prompt and "fix round 1 of 3" in second.prompt
    assert "13579" in third.prompt and "987654" not in third.prompt
    assert "You are the coder" in first.prompt and "You are the coder" not in second.prompt
    assert jobs.attempts(shop) == [("done", 3)]


def test_nothing_of_the_conversation_is_left_or_committed(shop, agent):
    jobs.work(shop, jobs=1)
    assert agent.of("coder")[0].keep_in.parent == shop.store / "conversations"
    assert not list((shop.store / "conversations").iterdir())
    assert "talk-1" not in shop.read(f"{FOLDER}/state.json")


def test_a_verifier_always_starts_afresh(shop, agent):
    shop.script({"verifier": [{"reply": {"verdict": "FAIL", "summary": "No.", "fix": "Round it."}}, {}]})
    jobs.work(shop, jobs=1)
    assert [(call.resume, call.keep_in) for call in agent.of("verifier")] == [(None, None), (None, None)]
    assert "Round it." in agent.of("coder")[1].prompt and agent.resumed() == [None, "talk-1"]


def test_a_reply_that_cannot_be_used_is_corrected_in_the_same_conversation(shop, agent):
    shop.script({"coder": [{"reply": {"status": "finished"}}, {}]})
    jobs.work(shop, jobs=1)
    correction = agent.of("coder")[1]
    assert correction.resume == "talk-1"
    assert "status: Input should be" in correction.prompt and "You are the coder" not in correction.prompt


def test_a_conversation_that_is_gone_costs_no_round_and_no_call(shop, agent):
    agent.forgets = True
    jobs.work(shop, jobs=1)
    assert agent.resumed() == [None, "talk-1", None]
    assert "You are the coder" in agent.of("coder")[2].prompt and "987654" in agent.of("coder")[2].prompt
    assert jobs.attempts(shop) == [("done", 2)]
    assert shop.look().spend().calls == 3


def test_the_setting_turns_it_off(shop, agent):
    shop.configure(tables="resume = false")
    jobs.work(shop, jobs=1)
    assert [(call.resume, call.keep_in) for call in agent.of("coder")] == [(None, None), (None, None)]


def test_the_last_rounds_model_starts_afresh(shop, agent):
    shop.configure("fix_rounds = 2", tables='last_round_model = "stronger"')
    shop.script({"coder": [miss("01"), miss("01"), {}]})
    jobs.work(shop, jobs=1)
    assert agent.resumed() == [None, "talk-1", None]


@pytest.mark.parametrize("explorer", [{}, {"reply": None}], ids=["with findings", "with no usable reply"])
def test_the_round_after_the_exploration_starts_afresh(shop, agent, explorer):
    shop.configure("fix_rounds = 2")
    shop.script({"coder": [miss("01"), miss("01"), {}], "explorer": [explorer]})
    jobs.work(shop, jobs=1, mode="run")
    assert agent.of("explorer") and agent.resumed() == [None, "talk-1", None]


def stop_after_the_first_attempt(shop, monkeypatch):
    one_round = rounds.one_round

    def first_only(job):
        if job.round:
            raise Stopped("Time is up.")
        return one_round(job)

    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(rounds, "one_round", first_only)
        jobs.work(shop, jobs=1)


def test_the_next_run_continues_it(shop, agent, monkeypatch):
    stop_after_the_first_attempt(shop, monkeypatch)
    jobs.work(shop, jobs=1)
    assert agent.resumed() == [None, "talk-1"]


def test_another_workers_clone_starts_afresh(shop, agent, monkeypatch):
    stop_after_the_first_attempt(shop, monkeypatch)
    clone = shop.scratch / "clone"
    shop.git("clone", "--quiet", ".", str(clone))
    shutil.copy(shop.root / ".git/config", clone / ".git/config")
    original = shop.root
    shop.root = clone
    shop.git("fetch", "--quiet", str(original), "refs/epcv/*:refs/epcv/*", "main:main")
    jobs.work(shop, jobs=1)
    assert agent.resumed() == [None, None] and jobs.attempts(shop) == [("done", 2)]


def test_a_task_that_a_person_has_edited_starts_afresh(shop, agent, monkeypatch):
    stop_after_the_first_attempt(shop, monkeypatch)
    task = f"{FOLDER}/03-tasks-01-rate.md"
    shop.write(task, shop.read(task).replace("Add shop.rate01.PERCENT.", "Add it as a whole number."))
    jobs.work(shop, jobs=1)
    assert agent.resumed() == [None, None] and "as a whole number" in agent.of("coder")[1].prompt


def test_a_round_that_was_cut_off_starts_afresh(shop, agent):
    shop.script({"coder": [miss("01"), jobs.NO_LOGIN, {}]})
    with pytest.raises(Stopped):
        jobs.work(shop, jobs=1)
    jobs.work(shop, jobs=1)
    assert agent.resumed() == [None, "talk-1", None]
