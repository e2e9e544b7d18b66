"""One agent, a repository and the scripted model, called as the task loop calls them."""

import os
import subprocess
from dataclasses import replace

from epcv.blocks.agents.base import AgentCall
from epcv.blocks.agents.registry import agent_for
from epcv.change.replies import CoderReply
from epcv.config.agent import AgentSettings
from epcv.roles.role import load_role
from epcv.workspace.process.runner import Runner
from tests.blocks.agents import programs
from tests.blocks.agents.model import in_turn

DONE = {"status": "done", "summary": "Finished."}


class Bench:
    def __init__(self, folder, model, monkeypatch):
        self.folder, self.root, self.home = folder, folder / "repo", folder / "home"
        self.model, self._monkeypatch = model, monkeypatch
        self.runner, self.settings, self.activity, self.lines = Runner(), {}, [], []
        self.root.mkdir()
        self.write("README.md", "A lighthouse keeper's log.\n")
        self.git("init", "-q")
        self.git("add", ".")
        self.git("commit", "-qm", "Start")

    def use(self, name):
        """Swap the whole environment for the agent's own."""
        self.name, setup = name, programs.set_up(name, self.model.url, self.home)
        for variable in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
            self._monkeypatch.delenv(variable)
        for variable, value in setup.env.items():
            self._monkeypatch.setenv(variable, value)
        self.settings = setup.settings
        return self

    def git(self, *arguments):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *who, *arguments], cwd=self.root, env=env, text=True).strip()

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        return self.root / path

    def role_file(self, role, front_matter):
        self.write(f".agents/roles/{role}.md", f"---\n{front_matter}\n---\n")

    def script(self, *turns):
        self.model.script = in_turn(*turns)

    def agent_call(self, role="coder", prompt="Do the task.", reply=CoderReply, **changes):
        schema, env = reply.model_json_schema(), {"EPCV_ROLE": role}
        listeners = (self.activity.append, self.lines.append)
        call = AgentCall(load_role(role, self.root), prompt, schema, self.root, self.root, env, self.runner, *listeners)
        return replace(call, **changes)

    def call(self, *arguments, settings=None, **changes):
        agent = agent_for(AgentSettings(**{"timeout": 150} | self.settings | (settings or {})))
        return agent.call(self.agent_call(*arguments, **changes))

    @property
    def transcript(self):
        return "\n".join(self.lines)
