"""A Kiro plan, from the dry run to its commits."""

import pytest

pytestmark = pytest.mark.flows

PLAN = ".kiro/specs/notes/tasks.md"
TEXT = """- [ ] 1. Notes
  - [ ] 1.1 Write a note
  - [ ]* 1.2 Write another

## Future work
- [ ] Export them
"""


def test_ignored_boxes_are_named_and_optional_tasks_wait_to_be_asked_for(project):
    project.write(PLAN, TEXT)
    project.write(".kiro/specs/notes/design.md", "Notes are plain text.\n")
    project.commit_all()
    project.script({"coder": [{"idle": True, "run": "echo note > note-$EPCV_TASK.txt"}]})
    dry_run = project.epcv("batch", PLAN, "--dry-run")
    assert "of which 1 would run" in dry_run and "Export them" in dry_run
    assert "of which 2 would run" in project.epcv("batch", PLAN, "--dry-run", "--optional")

    assert project.epcv("batch", PLAN).count("Ignored: 1 open box that is no task, on line 6") == 2
    assert project.read(PLAN) == TEXT.replace("[ ]", "[x]", 2)
    assert "Notes are plain text." in project.calls("coder")[0]["prompt"]
    project.git("switch", "--quiet", "main")
    [box] = project.status(PLAN)["ignored"]
    assert (box["line"], box["text"]) == (6, "- [ ] Export them")
    assert box["reason"] in project.epcv("status", PLAN)

    project.epcv("batch", PLAN, "--optional")
    assert project.landed() == ["1.1", "1.2"] and project.read(PLAN) == TEXT.replace("[ ]", "[x]", 3)


def test_a_plain_plan_is_a_request_to_every_command_but_batch(project):
    project.write("plan.md", "# Add rates\n\n- [ ] Add the first rate\n")
    project.commit_all()
    project.epcv("plan", "plan.md", "--no-wait", code=3)
    assert "Add the first rate" in project.calls("explorer")[0]["prompt"]
