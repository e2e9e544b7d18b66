"""A real git project with a check runner, for examining edits to it."""

import shlex
import subprocess
import sys

from epcv.change.plan import Task
from epcv.change.replies import CoderReply
from epcv.config.evidence import EvidenceSettings
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.examine import examine
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.process.runner import Runner
from epcv.workspace.workspace import Workspace

PYTHON = shlex.quote(sys.executable)
PYTEST = f"{PYTHON} -m pytest -q"
UNITTEST = f"{PYTHON} -m unittest discover -s tests -t ."

ADD = "def add(a, b):\n    return a + b\n"
BROKEN_ADD = ADD.replace("+", "*")
TEST_ADD = "from calc.base import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
PYTEST_PROJECT = {
    ".gitignore": "__pycache__/\n",
    "calc/__init__.py": "",
    "calc/base.py": ADD,
    "tests/__init__.py": "",
    "tests/test_base.py": TEST_ADD,
}
FEATURE = {
    "calc/double.py": "def double(a):\n    return 2 * a\n",
    "tests/test_double.py": "from calc.double import double\n\n\ndef test_double():\n    assert double(4) == 8\n",
}


class Lab:
    """A repository with these files committed. `settings` are those of epcv.toml; `hook` is a pre-commit script."""

    def __init__(self, folder, files, *, hook=None, **settings):
        self.outside = folder
        self.root = folder / "repo"
        self.activity = []
        self.root.mkdir(parents=True)
        self.write(files)
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start", "--allow-empty")
        if hook:
            self.write({".git/hooks/pre-commit": f"#!/bin/sh\n{hook}\n"})
            (self.root / ".git/hooks/pre-commit").chmod(0o755)
        self.workspace = Workspace(self.root, "demo")
        self.runner = Runner()
        self.workspace.claim()
        self.before = self.workspace.head_tree
        self.check_runner = CheckRunner(
            self.workspace,
            self.runner,
            EvidenceSettings(**settings),
            CheckCache(),
            hooks=Hooks(self.workspace.git, self.runner, 60),
            on_activity=self.activity.append,
        )

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.root, text=True).strip()

    def write(self, files):
        """Write these files. One whose text is None is deleted."""
        for path, text in files.items():
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                file.unlink()
            else:
                file.write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, path):
        return (self.root / path).read_text()

    def baseline(self):
        findings = self.check_runner.baseline(self.before)
        self.activity.clear()
        return findings

    def attempt(self, edits=None, *, status="done", declared=(), task=None, **options):
        """Make the edits, and return all that is on disk as a coder's work."""
        self.write(edits or {})
        changed = [{"path": path, "reason": "the rule changed"} for path in declared]
        return Attempt(
            Task("01", "Do it", **(task or {})),
            CoderReply(status=status, summary="Done.", changed_tests=changed),
            self.before,
            self.workspace.snapshot(),
            self.check_runner,
            [*self.check_runner.settings.protect, "/epcv.toml"],
            **options,
        )

    def examine(self, edits=None, **options):
        """Make the edits, apply the rules, and assert that the examined tree is the one left on disk."""
        evidence = examine(self.attempt(edits, **options))
        assert self.workspace.snapshot() == evidence.tree
        return evidence

    def changed(self, evidence):
        return {change.path for change in self.workspace.git.changes(self.before, evidence.tree)}

    def runs(self, command):
        return self.activity.count(f"Running `{command}`")


def failed(evidence):
    """Return the names of the rules that failed."""
    return [result.rule for result in evidence.results if result.outcome == "failed"]


def note(evidence, rule):
    return next(result.note for result in evidence.results if result.rule == rule)


def said(evidence):
    """Return all that the coder would be told."""
    return "\n".join(f"{finding.message}\n{finding.detail}" for finding in evidence.failures)
