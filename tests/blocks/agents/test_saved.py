"""Agents that are saved in Prefect and named in epcv.toml."""

import json
import subprocess
import sys
import tomllib

import pytest
from pydantic import ValidationError

from epcv.blocks.agents import registry
from epcv.blocks.agents.credentials import Credentials
from epcv.blocks.agents.diagnosis import diagnose
from epcv.config.agent import AgentSettings, kind_of_block
from epcv.config.model import Config
from epcv.roles.role import load_role
from tests.blocks.agents.bench import DONE
from tests.blocks.agents.model import Reply
from tests.blocks.agents.programs import shell
from tests.support.project import CHECK, KEY, plan_reply

SECRET = "0f3b7c1d9e5a2468"
SAVE = """
import json, sys
from epcv import AgentSettings, CommandAgent
CommandAgent(settings=AgentSettings(**json.loads(sys.argv[1])), api_key=sys.argv[2]).save("team", overwrite=True)
"""


def config_of(text):
    return Config.model_validate(tomllib.loads(text))


@pytest.fixture
def save(monkeypatch):
    """Have every block load with these settings and the key."""

    def save(**settings):
        def load(block_class, _):
            return block_class(settings=AgentSettings(**settings), api_key=SECRET)

        monkeypatch.setattr(registry, "load_agent", load)

    return save


def test_each_block_type_stands_for_its_kind():
    for kind, block_class in registry._AGENTS.items():
        assert kind_of_block(f"{block_class.get_block_type_slug()}/team") == kind


@pytest.mark.parametrize(
    ("table", "message"),
    [('block = "team"', "type/name"), ('block = "epcv-api-agent/team"\nkind = "codex"', "the block's is api")],
)
def test_a_block_that_cannot_be_meant_is_refused(table, message):
    with pytest.raises(ValidationError, match=message):
        config_of(f"[agent.coder]\n{table}")


def test_a_role_overrides_the_block_and_another_agent_inherits_neither_model_nor_key(save):
    save(model="saved", max_turns=7)
    agents = config_of(
        '[agent]\nblock = "epcv-api-agent/team"\nmodel = "shared"\ntimeout = 60\n[agent.coder]\nmodel = "own"\n'
        '[agent.planner]\nblock = "epcv-api-agent/other"\n[agent.verifier]\nkind = "codex"'
    ).agent
    found = [registry.agent_for(agents.for_role(role)) for role in ("coder", "planner", "verifier")]
    assert [(agent.settings.model, agent.settings.max_turns, agent.saved_key) for agent in found] == [
        ("own", 7, SECRET),
        ("saved", 7, SECRET),
        (None, None, ""),
    ]
    assert {agent.settings.timeout for agent in found} == {60}


def test_the_blocks_key_replaces_those_in_the_environment(save, monkeypatch, tmp_path):
    save()
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "from-the-environment")
    monkeypatch.setenv("HOME", str(tmp_path))
    config = config_of('[agent]\nblock = "epcv-claude-code-agent/team"')
    agent = registry.agent_for(config.agent.for_role("coder"))
    changes = Credentials(agent, load_role("coder", tmp_path), tmp_path, config).environment()
    assert changes["ANTHROPIC_API_KEY"] == SECRET
    assert changes["ANTHROPIC_AUTH_TOKEN"] is None and changes["OPENAI_API_KEY"] is None


def test_a_key_with_no_variable_is_an_error(save, tmp_path):
    save(command=["true"])
    found = diagnose(config_of('[agent]\nblock = "epcv-command-agent/team"'), tmp_path)
    assert [(line.level, "api_key_env" in line.message) for line in found] == [("error", True)]


def test_the_built_in_agent_sends_the_key_and_its_shell_lacks_it(bench, save):
    name = "api-anthropic"
    save(**bench.use(name).settings)
    agent = registry.agent_for(AgentSettings(block="epcv-api-agent/team"))
    bench.script(shell(name, "env > seen"), Reply(DONE))
    assert not agent.call(bench.agent_call(env=agent.key_environment())).failure
    assert SECRET in str(bench.model.requests[0].headers)
    assert SECRET not in (bench.root / "seen").read_text()


@pytest.mark.flows
def test_a_saved_block_serves_doctor_ask_and_a_run_and_its_key_stays_with_it(project):
    command = tomllib.loads(project.read("epcv.toml"))["agent"]["command"]
    project.configure(
        agent=f'kind = "command"\ncommand = {json.dumps(command)}',
        tables="".join(f'[agent.{role}]\nblock = "epcv-command-agent/team"\n' for role in ("explorer", "coder")),
        checks=[f'test -z "$TEAM_LOGIN" && {CHECK}'],
    )
    assert "names the block epcv-command-agent/team, which" in project.epcv("doctor", code=2)

    server = project.json("server", "status")
    env = project.env | {"PREFECT_API_URL": server["api_url"], "PREFECT_API_AUTH_STRING": server["auth"]}
    settings = json.dumps({"command": command, "model": "large", "api_key_env": "TEAM_LOGIN"})
    subprocess.run([sys.executable, "-c", SAVE, settings, SECRET], env=env | {"DO_NOT_TRACK": "1"}, check=True)
    assert "paid by the key of the block epcv-command-agent/team" in project.epcv("doctor")

    project.script({"planner": [plan_reply("01")], "coder": [{"run": "echo It is $TEAM_LOGIN"}]})
    project.epcv("run", "Add rates", "--id", KEY, "--no-wait", code=3)
    assert "prices and nothing else" in project.epcv("ask", KEY, "What is there?")
    project.epcv("run", KEY, "--yes")
    given = {(call["role"], call["env"].get("EPCV_MODEL"), call["env"].get("TEAM_LOGIN")) for call in project.calls()}
    assert {row for row in given if row[1:] != (None, None)} == {
        ("explorer", "large", SECRET),
        ("coder", "large", SECRET),
    }
    assert "It is [masked]" in project.epcv("logs", KEY, "01")
