"""Which credentials each agent gets, and what `epcv doctor` says will pay."""

import json
import os

import pytest

from epcv.blocks.agents.credentials import Credentials
from epcv.blocks.agents.diagnosis import diagnose
from epcv.blocks.agents.registry import agent_for
from epcv.config.model import Config
from epcv.roles.role import load_role

FALLBACK = {"kind": "api", "model": "anthropic/claude-sonnet-5-5"}
CLAUDE_LOGIN = {".claude.json": {"oauthAccount": {"emailAddress": "user@example.com"}}}
COPILOT_LOGIN = {".copilot/config.json": {"loggedInUsers": [{"login": "user"}]}}
GEMINI_LOGIN = {".gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}}}
OPENCODE_LOGIN = {".local/share/opencode/auth.json": {"anthropic": {"type": "oauth"}}}
MCP_SERVER = {".claude.json": {"mcpServers": {"github": {"env": {"TOKEN": "${GH_TOKEN}"}}}}}
KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GH_TOKEN", "JIRA_API_TOKEN")


@pytest.fixture
def machine(bench, monkeypatch):
    """Set up a home folder with these files, and every one of KEYS."""

    def set_up(files):
        for variable in set(os.environ) - {"PATH", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(variable)
        monkeypatch.setenv("HOME", str(bench.home))
        for key in KEYS:
            monkeypatch.setenv(key, f"dummy-value-of-{key.lower()}")
        for path, content in files.items():
            (bench.home / path).parent.mkdir(parents=True, exist_ok=True)
            (bench.home / path).write_text(json.dumps(content))

    return set_up


@pytest.mark.parametrize(
    ("agent", "files", "payer", "given"),
    [
        ({"kind": "claude", "fallback": FALLBACK}, CLAUDE_LOGIN, "your Claude Code login", []),
        ({"kind": "claude", "verifier": FALLBACK}, CLAUDE_LOGIN, "your Claude Code login", []),
        ({"kind": "claude", "fallback": FALLBACK}, {}, "the key in ANTHROPIC_API_KEY", ["ANTHROPIC_API_KEY"]),
        ({"kind": "claude"}, CLAUDE_LOGIN, "the key in ANTHROPIC_API_KEY", ["ANTHROPIC_API_KEY"]),
        ({"kind": "claude"}, MCP_SERVER, "the key in ANTHROPIC_API_KEY", ["ANTHROPIC_API_KEY", "GH_TOKEN"]),
        (
            {"kind": "claude", "fallback": FALLBACK, "pass_env": ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]},
            CLAUDE_LOGIN,
            "the key in ANTHROPIC_API_KEY",
            ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"],
        ),
        ({"kind": "copilot"}, COPILOT_LOGIN, "your Copilot login", []),
        ({"kind": "acp", "command": ["copilot", "--acp"]}, COPILOT_LOGIN, "your Copilot login", []),
        ({"kind": "copilot"}, {}, "the key in GH_TOKEN", ["GH_TOKEN"]),
        ({"kind": "codex"}, {".codex/auth.json": {"tokens": {"id_token": "x"}}}, "your ChatGPT login", []),
        ({"kind": "gemini"}, GEMINI_LOGIN, "your Google login", []),
        ({"kind": "gemini"}, {}, "the key in GEMINI_API_KEY", ["GEMINI_API_KEY"]),
        (
            {"kind": "opencode", "model": "anthropic/m", "fallback": FALLBACK},
            OPENCODE_LOGIN,
            "your OpenCode login for anthropic",
            [],
        ),
        ({"kind": "api", "model": "openai/m"}, {}, "the key in OPENAI_API_KEY", ["OPENAI_API_KEY"]),
        ({"kind": "acp", "command": ["other"]}, {}, None, ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"]),
        ({"kind": "command", "command": ["own"]}, {}, None, list(KEYS)),
    ],
)
def test_an_agent_gets_what_is_meant_for_it(bench, machine, agent, files, payer, given):
    machine(files)
    config = Config(agent=agent)
    credentials = Credentials(
        agent_for(config.agent.for_role("coder")), load_role("coder", bench.root), bench.root, config
    )
    assert (credentials.payer and credentials.payer.description) == payer
    assert [key for key in KEYS if key not in credentials.withheld()] == given


def warnings(bench, **config):
    return [found.message for found in diagnose(Config(**config), bench.root) if found.level == "warning"]


def test_doctor_warns_when_a_key_beats_a_subscription(bench, machine):
    machine(CLAUDE_LOGIN)
    said = "\n".join(warnings(bench, agent={"kind": "claude", "command": ["sh"]}))
    assert "the key in ANTHROPIC_API_KEY. To use your Claude Code login instead, unset ANTHROPIC_API_KEY" in said
    assert "dummy-value" not in said


@pytest.mark.parametrize(
    ("kind", "words", "file", "fix"),
    [
        ("codex", "open no socket", ".codex/config.toml", "[sandbox_workspace_write]\nnetwork_access = true"),
        ("gemini", "misses the cache", ".gemini/settings.json", '{"context": {"includeDirectoryTree": false}}'),
    ],
)
def test_doctor_warns_of_a_programs_own_settings_until_they_are_changed(bench, machine, kind, words, file, fix):
    machine({file: ""})
    agent = {"kind": kind, "command": ["sh"]}
    assert len([message for message in warnings(bench, agent=agent) if words in message]) == 1
    (bench.home / file).write_text(fix)
    assert not [message for message in warnings(bench, agent=agent) if words in message]
