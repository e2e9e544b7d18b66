import json
from fnmatch import fnmatchcase

import pytest
import yaml

from epcv.errors import Refused
from epcv.formats.markup import jsonc
from epcv.project.editors import TASKS_FILE, install

LABELS = [f"epcv: {name}" for name in ("start", "plan", "batch", "stop", "status", "reset")]


def front_matter(path):
    return yaml.safe_load(path.read_text().split("---\n")[1])


def test_vscode_tasks_use_no_shell_and_only_defined_inputs(tmp_path):
    list(install("vscode", tmp_path))
    saved = json.loads((tmp_path / TASKS_FILE).read_text())
    assert [task["label"] for task in saved["tasks"]] == LABELS
    assert {(task["type"], task["command"]) for task in saved["tasks"]} == {("process", "epcv")}
    assert saved["tasks"][0]["args"] == ["run", "--", "${input:epcvRequest}"]
    used = {arg for task in saved["tasks"] for arg in task["args"] if "$" in arg}
    assert used == {f"${{input:{item['id']}}}" for item in saved["inputs"]}
    agents = sorted((tmp_path / ".github/agents").glob("*.agent.md"))
    assert [front_matter(path)["name"] for path in agents] == ["epcv loop", "epcv plan"]
    assert all(
        "Never pass `--yes`" in path.read_text() and "edit" not in front_matter(path)["tools"] for path in agents
    )


@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("{}", []),
        ('{"version":"2.0.0","tasks":[],"inputs":[]}', []),
        ('\ufeff// "tasks": [\r\n{\r\n\t"tasks": [ // mine\r\n\t\t{"label": "a // b", },\r\n\t],\r\n}\r\n', ["a // b"]),
        ('{ /* [ */ "x": {"tasks": [1]}, "y": "tasks", "tasks" /* : */ : [{"label": "é\\" ]"}] }', ['é" ]']),
        ('{\n  "tasks": [\n    // none yet\n  ]\n}', []),
        ('{"tasks": [ // none yet\n]}', []),
    ],
)
def test_tasks_are_added_by_inserting_only(tmp_path, text, own):
    path = tmp_path / TASKS_FILE
    path.parent.mkdir()
    path.write_bytes(text.encode())
    list(install("vscode", tmp_path))
    merged = path.read_bytes().decode()
    assert [task["label"] for task in jsonc.loads(merged)["tasks"]] == LABELS + own
    assert len(jsonc.loads(merged)["inputs"]) == 4
    remaining = iter(merged)
    assert all(char in remaining for char in text)
    assert "\r\n" not in text or merged.count("\n") == merged.count("\r\n")
    list(install("vscode", tmp_path))
    assert path.read_bytes().decode() == merged


def test_a_task_that_the_user_changed_stays_theirs(tmp_path):
    (tmp_path / ".vscode").mkdir()
    (tmp_path / TASKS_FILE).write_text('{"tasks": [{"label": "epcv: start", "command": "mine"}]}')
    list(install("vscode", tmp_path))
    tasks = json.loads((tmp_path / TASKS_FILE).read_text())["tasks"]
    assert [task["command"] for task in tasks if task["label"] == "epcv: start"] == ["mine"]


@pytest.mark.parametrize("content", [b'{"tasks": [', b"[]", b'{"tasks": {}}', b'{"version": "0.1.0"}', b"\xff\xfe{"])
def test_a_tasks_file_that_cannot_be_added_to_is_untouched(tmp_path, content):
    (tmp_path / ".vscode").mkdir()
    (tmp_path / TASKS_FILE).write_bytes(content)
    with pytest.raises(Refused, match=r"tasks\.json"):
        list(install("vscode", tmp_path))
    assert (tmp_path / TASKS_FILE).read_bytes() == content


def test_opencode_commands_keep_the_users_words_out_of_shells(tmp_path):
    list(install("opencode", tmp_path))
    commands = {path.stem: path for path in (tmp_path / ".opencode/commands").iterdir()}
    assert set(commands) == {"explore", "plan", "code", "verify", "commit-task", "ralph"}
    for path in commands.values():
        assert front_matter(path)["agent"] == "epcv"
        # OpenCode puts the arguments into a !`command` block before running it.
        assert "!`" not in path.read_text() and path.read_text().endswith(": $ARGUMENTS\n")


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("epcv plan --no-wait -- 'Let admins approve refunds'", "allow"),
        ("epcv approve PAY-1", "ask"),
        ("epcv skip PAY-1 01", "ask"),
        ("epcv server status --json", "ask"),
        ("epcv plan --yes x", "deny"),
        ("epcv plan x -y", "deny"),
    ],
)
def test_opencodes_agent_cannot_answer_a_gate_unasked(tmp_path, command, outcome):
    list(install("opencode", tmp_path))
    rules = front_matter(tmp_path / ".opencode/agents/epcv.md")["permission"]["bash"]
    # The last rule that matches decides.
    assert [effect for pattern, effect in rules.items() if fnmatchcase(command, pattern)][-1] == outcome


@pytest.mark.parametrize("folder", ["commands", "command"])
def test_the_users_own_command_is_neither_overwritten_nor_hidden(tmp_path, folder):
    mine = tmp_path / ".opencode" / folder / "plan.md"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert f"Left your .opencode/{folder}/plan.md" in "".join(install("opencode", tmp_path))
    assert [path.read_text() for path in tmp_path.rglob("plan.md")] == ["mine"]
