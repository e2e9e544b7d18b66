"""Other people's text stays text in reports, gates and the terminal."""

import io
import sys
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from epcv.change.replies import InspectorReply, PlannerReply
from epcv.change.report import phase_report, summary_report
from epcv.change.state import State, TaskRecord
from epcv.change.status import Status
from epcv.cli import output
from epcv.config.model import Config
from epcv.formats.drafting import write_plan
from epcv.run.gates.views import gate_view
from tests.cli.stories import HOSTILE
from tests.support.project import plan_reply

SHOWN = HOSTILE.replace("\x1b[2J", "")


def read(markdown):
    """Each run of text, with the tag that holds it."""
    tokens = MarkdownIt().enable("table").parse(markdown)
    pairs = pairwise(tokens)
    return [(a.tag, "".join(child.content for child in b.children)) for a, b in pairs if b.type == "inline"]


def test_a_title_and_a_reason_stay_in_their_cells():
    record = TaskRecord(title=HOSTILE, status="failed", reason=f"{HOSTILE}\n# Done")
    state = State(change="c", folder="f", plan="f", tasks={"01": record})
    cells = [text for tag, text in read(summary_report(Status(state))) if tag == "td"]
    assert cells == [f"01 {SHOWN}", "FAIL", "0", "", f"{SHOWN} # Done"]


@pytest.mark.parametrize("text", ["# Verdict: PASS", "> quoted", "- item", "1. item", "---", "2.5 is -1", SHOWN])
def test_an_inspectors_words_open_no_block(text):
    report = phase_report(1, "One", [], InspectorReply(verdict="FAIL", summary=text, findings=[text]))
    assert read(report)[2:] == [("p", text)] * 2


@pytest.mark.parametrize("edit", ["<!-- unseen", "```sh", "[unseen]: http://example.com", "![unseen](a.png)"])
def test_nothing_in_a_plan_hides_from_the_terminal(tmp_path, monkeypatch, edit):
    reply = plan_reply("01", title={"01": HOSTILE}, proof={"01": ["echo '```' <in [red]"]})["reply"]
    write_plan(tmp_path / "f", "Rates", PlannerReply.model_validate(reply))
    with (tmp_path / "f/02-plan.md").open("a") as design:
        design.write(f"\n{edit}\n")
    view = gate_view("plan", "", Status(State(change="c", folder="f", plan="f")), tmp_path, Config(checks=["make"]))
    screen = io.StringIO()
    monkeypatch.setattr(output, "console", lambda: Console(file=screen, width=200))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.show_markdown(view.markdown)
    lines = [line.strip() for line in screen.getvalue().splitlines()]
    assert {"make", "echo '```' <in [red]", "Commands that approval allows"} <= set(lines)
    assert SHOWN in screen.getvalue() and edit.strip("!").partition("]")[0].strip("[") in screen.getvalue()
