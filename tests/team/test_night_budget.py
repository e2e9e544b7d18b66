"""Whose spend counts against a night's budget."""

import uuid
from types import SimpleNamespace

import pytest

from epcv.change.spend import Spend
from epcv.errors import Stopped
from epcv.flows import pool_runs
from epcv.flows.night_budget import NightBudget, tags_for_watch


def flow_run(tags, tokens=0):
    return SimpleNamespace(id=uuid.uuid4(), tags=tags, labels={"epcv.tokens": tokens}, parameters={})


@pytest.mark.parametrize(("asker", "advice"), [(0, "stays queued"), (1, "use epcv watch")])
def test_a_nights_runs_and_the_watches_that_they_start_share_its_budget(monkeypatch, asker, advice):
    night = flow_run([])
    night.parameters["night_tokens"] = 1000
    batch = flow_run([f"night:{night.id}"], tokens=600)
    watch = flow_run(tags_for_watch(batch), tokens=399)
    runs = [batch, watch, flow_run(["night:another"], tokens=5000), night]
    server = SimpleNamespace(flow_run=lambda run_id: next(run for run in runs if str(run.id) == str(run_id)))
    monkeypatch.setattr(pool_runs, "tagged", lambda _, tag, __: [run for run in runs if tag in run.tags])

    NightBudget(server, runs[asker]).require_some_left(Spend.of([]))
    watch.labels["epcv.tokens"] = 400
    with pytest.raises(Stopped, match=f"1,000 tokens is used up.*{advice}"):
        NightBudget(server, runs[asker]).require_some_left(Spend.of([]))
