"""Turns for the scripted agent, and a terminal, that several stories share."""

import re

import pexpect

from epcv.text import plain
from tests.support.project import EPCV, KEY, plan_reply

REQUEST = ("Rates", "--id", KEY)
HOSTILE = "[bold]x[/] | {{ 7*7 }} {0} <b>tag</b> *star* \x1b[2J$(touch pwned)"


def explored(complexity="simple", **more):
    return {"reply": {"summary": "The shop has no rates.", "complexity": complexity, **more}}


def asking(*questions, complexity="moderate"):
    return explored(complexity, questions=[{"question": text, "suggested": f"Usual: {text}"} for text in questions])


def outlined_plan():
    """Task 01 now, and phase 2 as an outline."""
    phases = [{"number": 1, "title": "First"}, {"number": 2, "title": "Second", "outline": "Add the second rate."}]
    return plan_reply("01", reply={"phases": phases})


def sent_back(task, fix):
    return {"reply": {"verdict": "FAIL", "summary": "The parts do not fit.", "reopen": [{"task": task, "fix": fix}]}}


def touching(task):
    """A coder's turn that changes something each time."""
    return {"run": f'echo "# $$" >> shop/rate{task}.py'}


def roles(project):
    return [call["role"] for call in project.calls()]


def row(text, start):
    """The cells of the last table row that begins so."""
    line = [line for line in text.splitlines() if line.startswith(f"| {start}")][-1]
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


class Terminal:
    def __init__(self, project, *args):
        env = project.env | {"TERM": "xterm"}
        self.child = pexpect.spawn(
            EPCV[0], [*EPCV[1:], *args], cwd=project.root, env=env, encoding="utf-8", dimensions=(40, 120), timeout=240
        )
        self.child.delaybeforesend = None

    def answer(self, prompt, line):
        """Returns what was shown since the last answer, as one line."""
        self.child.expect_exact(prompt)
        self.child.sendline(line)
        return self._shown()

    def ends(self, code):
        self.child.expect(pexpect.EOF)
        assert self.child.wait() == code, self._shown()[-3000:]
        return self._shown()

    def _shown(self):
        return " ".join(plain(self.child.before).split())
