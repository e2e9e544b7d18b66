"""What is written from a model's reply reads back as that reply, whatever its text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epcv.change.replies import ExplorerReply, PlannerReply
from epcv.change.state import Answered
from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.drafting import read_requirements, refresh_jira, write_answers, write_exploration, write_plan
from epcv.formats.drafting.ralph import write_ralph
from epcv.formats.progress import write_progress
from epcv.formats.registry import mark_plan, read_plan
from tests.formats.samples import SAVES, contents, state, task_file, write

TRAPS = [
    *("\n", "\n", "\n\n", " ", "    ", "```", "```sh", "~~~", "`", "|", "\\", "#", "$ ", "- ", "- [x] ", "> ", "---"),
    *(
        "<!--",
        "-->",
        "{{ x }}",
        "é倚✅",
        "word",
        "a/b.py",
        "(",
        "## Proof",
        "## Acceptance Criteria",
        "## Do not touch",
    ),
    *("**Depends on**: Task 7", "**Phase**: 9", "**Risk**: High", "# Task 9: x", "## INSPECTOR FEEDBACK", "**R1**: "),
    *("### Phase 8: x\n**Outline**: y", "<<<<<<< a\n=======\n>>>>>>> b", '"steps": [{"action": "run_terminal"}]'),
]
TEXT = st.lists(st.sampled_from(TRAPS), min_size=1, max_size=6).map("".join).filter(str.strip)
TEXTS = st.lists(TEXT, max_size=2)
PATHS = st.lists(TEXT.map(lambda text: text.replace("\n", " ").strip()), max_size=2, unique=True)
TASK = st.fixed_dictionaries(
    dict.fromkeys(("title", "objective", "rollback"), TEXT)
    | dict.fromkeys(("proof", "steps", "non_goals", "covers"), TEXTS)
    | {
        "files": PATHS,
        "acceptance": st.lists(TEXT, min_size=1, max_size=3),
        "phase": st.sampled_from([None, 1]),
        "risk": st.sampled_from(["low", "medium", "high"]),
        "type": st.sampled_from(["feat", "fix", "refactor", "test", "docs", "perf", "build", "ci", "chore"]),
    }
)
PROPERTY = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def flat(text):
    return " ".join(text.split())


def planned(name, **keys):
    return {"id": name, "title": f"Add {name}", "objective": "Add it.", "files": [], "acceptance": ["It works"]} | keys


def reply(*tasks, **keys):
    return PlannerReply(**{"summary": "A till.", "tasks": tasks} | keys)


@PROPERTY
@given(TASK, TEXT, TEXT, TEXT, PATHS)
def test_a_plan_reads_back(tmp_path_factory, task, title, prose, outline, protected):
    folder = tmp_path_factory.mktemp("plan")
    phases = [{"number": 1, "title": title}, {"number": 3, "title": title, "outline": outline, "covers": ["R2"]}]
    tasks = [task | {"id": "01"}, task | {"id": "2a", "phase": 2, "depends_on": ["01"]}]
    given = reply(*tasks, summary=prose, read_before=prose, rollout=prose, phases=phases, do_not_touch=protected)
    write_plan(folder, title, given)
    plan = read_plan(folder)
    assert [
        (t.id, t.title, t.phase, t.depends_on, t.files, len(t.criteria), t.proof, t.risk, t.commit_type)
        for t in plan.tasks
    ] == [
        (
            t.id,
            flat(t.title),
            t.phase or 1,
            tuple(t.depends_on),
            tuple(t.files),
            len(t.acceptance),
            tuple(t.proof),
            t.risk,
            t.type,
        )
        for t in given.tasks
    ]
    assert [(phase.number, phase.title, "R2" in phase.outline) for phase in plan.phases] == [
        (1, flat(title), False),
        (2, "Phase 2", False),
        (3, flat(title), True),
    ]
    assert plan.do_not_touch == tuple(protected)
    write_progress(folder, plan, state())
    assert read_plan(folder).digest() == plan.digest()


@PROPERTY
@given(TASK, TEXT, PATHS)
def test_a_ralph_plan_reads_back(tmp_path_factory, task, prose, protected):
    path = tmp_path_factory.mktemp("plan") / "PLAN.md"
    given = reply(task | {"id": "05"}, planned("09", depends_on=["05"]), summary=prose, do_not_touch=protected)
    write_ralph(path, prose, given)
    plan, wanted = read_plan(path), given.tasks[0]
    first, second = plan.tasks
    assert (first.files, first.criteria, first.proof) == tuple(
        map(tuple, (wanted.files, wanted.acceptance, wanted.proof))
    )
    assert (first.risk, first.commit_type, second.depends_on) == (wanted.risk, wanted.type, ("1",))
    assert plan.do_not_touch == tuple(protected)
    assert "| Pending | 2 |" in path.with_name("STATUS.md").read_text()


@PROPERTY
@given(TEXT, TEXTS, st.booleans())
def test_requirements_read_back(tmp_path_factory, text, others, facing):
    folder = tmp_path_factory.mktemp("spec")
    spec = {"overview": text, "edge_cases": others, "requirements": [{"text": text, "user_facing": facing}]}
    write_exploration(folder, text, ExplorerReply(summary=text, complexity="simple", specification=spec), text)
    assert {name: (found.text, found.user_facing) for name, found in read_requirements(folder).items()} == {
        "R1": (flat(text), facing)
    }


def test_a_later_phase_extends_a_hand_written_folder(tmp_path):
    progress = "### Phase 1: Base\n\n| Task | Title | Status |\n|-|-|-|\n"
    progress += "| 01 | One | ✅ Done |\n| 02 | Two | 🔴 Incomplete |\n"
    files = {"03-tasks-01-x.md": task_file(1), "02-plan.md": "# Mine\n", "03-tasks-00-READBEFORE.md": "# Rules\n"}
    write(tmp_path, files | {"03-tasks-02-x.md": task_file(2), "PROGRESS.md": progress}, SAVES["crlf"])
    before = contents(tmp_path)
    draft = reply(planned("02", phase=2), planned("03", phase=3), summary="Draft.", do_not_touch=["draft/"])
    final = reply(planned("02", phase=2), phases=[{"number": 2, "title": "More"}], do_not_touch=["live/"])
    write_plan(tmp_path, "Till", draft, keep=["01"])
    write_plan(tmp_path, "Till", final, keep=["01"])
    after, plan = contents(tmp_path), read_plan(tmp_path)
    assert [(task.id, task.status, task.phase) for task in plan.tasks] == [("01", "done", 1), ("02", "pending", 2)]
    assert ([phase.title for phase in plan.phases], plan.do_not_touch) == (["Base", "More"], ("live/",))
    assert after["03-tasks-01-x.md"] == before["03-tasks-01-x.md"]
    assert after["PROGRESS.md"].startswith(before["PROGRESS.md"].partition(b"| 02")[0])
    assert after["02-plan.md"].startswith(b"# Mine\r\n") and "Draft." not in plan.design
    write_plan(tmp_path, "Till", final, keep=["01"])
    assert contents(tmp_path) == after


def test_an_outline_is_filled_and_then_amended(tmp_path):
    phases = [{"number": 1, "title": "Base"}, {"number": 2, "title": "More", "outline": "Refunds."}]
    write_plan(tmp_path, "Till", reply(planned("01"), phases=phases))
    write_progress(tmp_path, read_plan(tmp_path), state())
    mark_plan(read_plan(tmp_path), {"01": Mark("done")})
    write_plan(tmp_path, "Till", reply(planned("01"), planned("02", phase=2), read_before="Use cents."), keep=["01"])
    write_plan(tmp_path, "Till", reply(planned("03", phase=2), read_before="Mind tax."), keep=["01", "02"])
    plan = read_plan(tmp_path)
    assert [(phase.title, phase.outline) for phase in plan.phases] == [("Base", ""), ("More", "")]
    assert [task.status for task in plan.tasks] == ["done", "pending", "pending"]
    assert "Use cents." in plan.context and "Mind tax." in plan.context
    with pytest.raises(PlanError, match="id 1 to two tasks"):
        write_plan(tmp_path, "Till", reply(planned("1", title="Another")), keep=["01"])
    assert read_plan(tmp_path) == plan


def test_the_specification_follows_a_persons_edits(tmp_path):
    write_exploration(tmp_path, "Till", ExplorerReply(summary="Fix the typo.", complexity="simple"), "typo")
    assert read_requirements(tmp_path) == {}
    edited = "# Till\n\n- **R3** (user-facing): Show {total} as [a|b]\n  in `cents` (x)\n  - *nested*\n\n```\nx\n```\n"
    write(tmp_path, {"01-specification.md": edited}, SAVES["utf-16"])
    refresh_jira(tmp_path)
    assert (tmp_path / "01-specification.jira.txt").read_text() == (
        "h1. Till\n\n* *R3* (user-facing): Show \\{total\\} as \\[a\\|b\\] in {{cents}} \\(x)\n** _nested_\n\n"
        "{noformat}\nx\n{noformat}\n"
    )
    assert read_requirements(tmp_path)["R3"].text == "Show {total} as [a|b] in `cents` (x) - *nested*"


def test_answers_are_kept(tmp_path):
    write_answers(tmp_path, [Answered(question="Which\nrounding?", answer="# Even")])
    assert (tmp_path / "01-interview.md").read_text() == "# Interview\n\n## 1. Which rounding?\n\n**Even**\n"
