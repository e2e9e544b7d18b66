from dataclasses import replace

import pytest

from epcv.config.names import ROLE_NAMES
from epcv.errors import ConfigError
from epcv.roles.permissions import Rules
from epcv.roles.role import load_role
from epcv.roles.shell import refused_command


@pytest.fixture
def override(tmp_path):
    def load(name, text, encoding="utf-8"):
        (tmp_path / ".agents/roles").mkdir(parents=True, exist_ok=True)
        (tmp_path / f".agents/roles/{name}.md").write_bytes(text.encode(encoding))
        return load_role(name, tmp_path)

    return load


def test_the_built_in_roles(tmp_path):
    roles = [load_role(name, tmp_path) for name in ROLE_NAMES]
    assert [(role.temperature, role.permissions.edit.usable, role.permissions.bash.usable) for role in roles] == [
        (0.1, False, False),
        (0.2, False, False),
        (0.1, True, True),
        (0.1, False, True),
        (0.1, False, True),
    ]
    assert all(role.instructions and role.permissions.read.default for role in roles)


def test_what_an_override_leaves_out_is_built_in(override, tmp_path):
    built_in = load_role("verifier", tmp_path)
    role = override("verifier", "---\nmodel: openai/large\ntemperature: 0\nmaxSteps: 50\n---\n")
    assert role == replace(built_in, model="openai/large", temperature=0, max_turns=50, source=role.source)


@pytest.mark.parametrize(
    "front",
    [
        "",
        "---\n---\n",
        "\ufeff---\r\nmode: all\r\n---\r\n",
        "\n--- \ndescription: Reviews: bugs, #style\n  and more: here\n--- \n",
        '---\n# A comment\ndescription: >-\n  Folded\n  text\n\ncolor: "#fff"\ntags:\n  - a\n---\n',
        "---\ntools:\n  my_tool: true\npermission:\n  external_directory:\n    ~/x/**: allow\n---\n",
    ],
)
def test_the_body_is_taken_as_typed(override, front):
    body = "Use {{ braces }}, {% tags %} and $HOME.\n\n---\n\nMore."
    assert override("coder", front + body).instructions == body


@pytest.mark.parametrize("name", [name for name in ROLE_NAMES if name != "coder"])
@pytest.mark.parametrize(
    "front", ["permission: allow", "tools: {write: true, bash: true}", "permissions: {'*': allow}"]
)
def test_no_override_lets_another_role_write(override, name, front):
    role = override(name, f"---\n{front}\n---\n")
    assert not role.permissions.edit.usable and "edit" in role.refused
    assert role.permissions.bash.usable == (name in ("verifier", "inspector"))


@pytest.mark.parametrize("key", ["permission", "permissions"])
def test_the_last_matching_pattern_decides_and_ask_refuses(override, key):
    rules = '{"*": deny, "git *": allow, "git push *": ask, "git push --dry-run": allow}'
    bash = override("coder", f"---\ntools: {{bash: false}}\n{key}:\n  bash: {rules}\n---\n").permissions.bash
    commands = ["git", "git log -1", "gitk", "git push", "git push origin", "git push --dry-run"]
    assert [bash.allows(command) for command in commands] == [True, True, False, False, False, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nmode: all\nBody", "never closed"),
        ("---\nmode: all\npermission:\n  bash:\n    *: deny\n---\n", "line 5"),
        ("---\n- a list\n---\n", "key: value"),
        ("---\ntemperature: 0,1\n---\n", "`temperature` must be a number"),
        ("---\ntemperature: 9\n---\n", "from 0 to 2"),
        ("---\nmodel: [a, b]\n---\n", "`model`"),
        ("---\ntools: Read, Grep\n---\n", "true or false"),
        ("---\npermission: {bash: denied}\n---\n", "permission.bash.*denied"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(override, text, cause):
    with pytest.raises(ConfigError, match=f"coder.md.*{cause}"):
        override("coder", text)


def test_a_file_that_windows_saved_as_utf_16_loads(override):
    role = override("coder", "---\r\ntemperature: 0.5\r\n---\r\nCafé", "utf-16")
    assert (role.temperature, role.instructions) == (0.5, "Café")


def test_role_file_names_a_file_that_must_exist(tmp_path):
    with pytest.raises(ConfigError, match="role_file"):
        load_role("verifier", tmp_path, "review.md")
    (tmp_path / "review.md").write_text("Be strict.")
    assert load_role("verifier", tmp_path, "review.md").instructions == "Be strict."


@pytest.mark.parametrize(
    ("script", "refused"),
    [
        ("ls && git  push origin", True),
        ("(cd x; A=1 git push)", True),
        ('echo "$(git push)"', True),
        ("if true; then\n  git 'push'\nfi", True),
        ("echo 'a; git push' > notes 2>&1", False),
        ("git pushover", False),
    ],
)
def test_a_denied_command_is_found_anywhere_in_a_script(script, refused):
    assert bool(refused_command(script, Rules(True).then("git push *", False))) == refused


@pytest.mark.parametrize(
    ("script", "refused"),
    [
        ("git log --format='%h > %s' 2>&1", False),
        ("git log 2>/dev/null; git log", False),
        ("git log | tee out", True),
        ("git log > out", True),
        ("git log &>out", True),
        ("git log `touch out`", True),
    ],
)
def test_an_allowed_command_carries_no_other(script, refused):
    assert bool(refused_command(script, Rules(False).then("git log*", True))) == refused
