import pytest
from pydantic import ValidationError

from epcv.blocks.agents.diagnosis import diagnose, require_agents
from epcv.config.model import Config
from epcv.errors import ConfigError

SHELL = {"kind": "command", "command": ["sh"]}


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def messages(bench, agent, level):
    return [found.message for found in diagnose(Config(agent=agent), bench.root) if found.level == level]


@pytest.mark.parametrize(
    ("agent", "fix"),
    [
        ({}, "set `kind`"),
        ({"kind": "codex", "command": ["./absent"]}, "npm install -g @openai/codex"),
        ({"kind": "api"}, "needs a model"),
        ({"kind": "api", "model": "claude-sonnet-5-5"}, "export ANTHROPIC_API_KEY"),
        ({"kind": "api", "model": "m", "base_url": "http://127.0.0.1:1", "api_key_env": "UNSET"}, "export UNSET"),
        (SHELL | {"coder": {"command": ["./absent"]}}, "^Coder: Cannot run `./absent`"),
        (SHELL | {"planner": {"role_file": "absent.md"}}, "absent.md cannot be read"),
    ],
)
def test_what_would_stop_a_call_is_one_error(bench, agent, fix):
    assert len(messages(bench, agent, "error")) == 1
    with pytest.raises(ConfigError, match=fix):
        require_agents(Config(agent=agent), bench.root)


def test_no_program_is_started(bench):
    bench.write("agent", f"#!/bin/sh\ntouch {bench.root}/started\n").chmod(0o755)
    assert "The opencode agent is installed." in messages(bench, {"kind": "opencode", "command": ["./agent"]}, "ok")
    assert not (bench.root / "started").exists()


def test_settings_that_will_not_hold_are_warnings(bench):
    bench.role_file("coder", 'model: anthropic/large\npermission: {bash: {"rm *": deny}}')
    bench.role_file("explorer", "tools: {write: true}")
    bench.role_file("reviewer", "")
    agent = {"kind": "codex", "command": ["sh"], "max_turns": 3, "fallback": {"kind": "api", "model": "openai/m"}}
    require_agents(Config(agent=agent), bench.root)
    warnings = "\n".join(messages(bench, agent, "warning"))
    expected = ["honour temperature", "bash patterns", "the model anthropic/large", "allows edit", "`max_turns`"]
    for words in [*expected, "reviewer.md is not used", "Fallback: The built-in agent has no key"]:
        assert warnings.count(words) == 1, warnings


@pytest.mark.parametrize(
    "agent", [{"role_file": "a.md"}, {"api_key": "k"}, {"api_key_env": "sk-a-key"}, {"base_url": "host:80"}]
)
def test_misplaced_settings_are_refused(agent):
    with pytest.raises(ValidationError):
        Config(agent=agent)
