import os

import pytest

from epcv.blocks.agents.api.toolbox import OUTPUT_LIMIT, Toolbox
from epcv.workspace.process.sandbox import Access


def tools(bench, role="coder"):
    box = Toolbox(bench.agent_call(role), Access(bench.root), withheld=["MY_KEY"])
    return {tool.__name__: tool for tool in box.permitted()}


def test_each_role_gets_only_its_tools(bench):
    assert list(tools(bench, "explorer")) == ["read", "glob", "grep"]
    assert list(tools(bench, "verifier")) == ["read", "glob", "grep", "shell"]
    assert list(tools(bench)) == ["read", "glob", "grep", "edit", "write", "shell"]


@pytest.mark.parametrize(
    "path",
    [
        "../secret",
        "{folder}/secret",
        "link",
        "up/secret",
        ".git/config",
        ".GIT/config",
        "config-link",
        "pipe",
        "loop",
        "a\0b",
    ],
)
def test_file_tools_stay_in_the_workspace_and_out_of_git(bench, path):
    (bench.folder / "secret").write_text("core")
    for link, target in {"link": "../secret", "up": "..", "config-link": ".git/config", "loop": "loop"}.items():
        (bench.root / link).symlink_to(target)
    os.mkfifo(bench.root / "pipe")
    path, box, config = path.format(folder=bench.folder), tools(bench), (bench.root / ".git/config").read_text()
    for answer in (box["read"](path), box["write"](path, "x"), box["edit"](path, "core", "x")):
        assert answer.startswith("Error: ")
    assert ":core" not in box["grep"]("core", path) and "[core]" not in box["grep"]("core", path)
    assert ((bench.folder / "secret").read_text(), (bench.root / ".git/config").read_text()) == ("core", config)


def test_an_edit_keeps_line_ends_mode_and_foreign_bytes(bench):
    (file := bench.root / "run.sh").write_bytes(b"caf\xe9\r\none\r\ntwo\r\n")
    file.chmod(0o755)
    assert tools(bench)["edit"]("run.sh", "one\ntwo", "1\n2") == "Replaced 1 in run.sh."
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"caf\xe9\r\n1\r\n2\r\n", 0o755)


def test_an_edit_must_be_unambiguous(bench):
    file, edit = bench.write("a", "x x"), tools(bench)["edit"]
    assert "occurs 2 times" in edit("a", "x", "y") and "does not contain" in edit("a", "", "y")
    edit("a", "x", "y", every=True)
    assert file.read_text() == "y y"


def test_search_covers_new_files_and_leaves_out_ignored_and_denied_ones(bench):
    bench.role_file("coder", 'permission: {read: {"**/*.key": deny}}')
    for path in ("src/é.py", "build/b.py", "top.key"):
        bench.write(path, "first\nneedle 12\n")
    bench.write(".gitignore", "build/\n")
    box = tools(bench)
    assert box["glob"]("**/*.py") == "src/é.py"
    assert box["grep"](r"needle \d+") == "src/é.py:2:needle 12"
    assert box["read"]("src/é.py", offset=2) == "2\tneedle 12"
    assert box["read"]("top.key").startswith("Error") and box["grep"]("(").startswith("Error")


def test_output_is_bounded(bench):
    bench.write("big", "a line of some length, over and over again\n" * 50_000)
    box = tools(bench)
    answers = [box["read"]("big", limit=10**6), box["grep"]("line"), box["shell"]("cat big; exit 3")]
    assert all(OUTPUT_LIMIT / 2 < len(answer) < OUTPUT_LIMIT + 100 for answer in answers)
    assert "The file has 50000 lines" in answers[0] and answers[2].endswith("Exit code 3.")


def test_the_shell_has_no_key_and_a_time_out(bench, monkeypatch):
    monkeypatch.setenv("MY_KEY", "plum")
    assert tools(bench)["shell"]('echo "[$MY_KEY]"; sleep 100', timeout=1) == "[]\nEnded after 1 seconds."
