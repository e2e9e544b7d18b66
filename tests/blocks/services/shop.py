"""A repository with a change whose tasks are committed as a run would commit them, with no flow or agent."""

import subprocess

from epcv.change.reconcile import reconcile
from epcv.change.replies import ExplorerReply, PlannerReply, VerifierReply
from epcv.change.spend import Call
from epcv.change.state import Failure, Finding, RuleResult
from epcv.change.transitions import complete, give_up
from epcv.config.model import Config
from epcv.formats.drafting.plan import write_plan
from epcv.formats.drafting.spec import write_exploration
from epcv.formats.registry import read_plan
from epcv.run.lookup.locate import find_change
from epcv.tasks.finish import finish_change

NAME = "PAY-7-refunds"
FOLDER, BRANCH, SQUASHED = f".agents/changes/{NAME}", f"epcv/{NAME}", f"epcv/squashed/{NAME}"
MESSAGE, DESCRIPTION = f"{FOLDER}/04-commit-msg.md", f"{FOLDER}/05-gitlab-mr.md"
SPECIFICATION = {
    "overview": "Customers get their money back. This fixes #12. " + "It is long. " * 20,
    "requirements": [{"text": "An order can be refunded."}],
    "out_of_scope": ["Partial refunds."],
}
TASKS = [
    {
        "id": i,
        "title": title,
        "objective": title,
        "files": [f"{i}.py"],
        "acceptance": ["It | works"],
        "proof": [f"cat {i}.py"],
    }
    for i, title in (("01", "Store refunds"), ("02", "Show refunds"))
]


def git(root, *args):
    return subprocess.run(["git", "-C", root, *args], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Shop:
    def __init__(self, root):
        self.root, self.config, self.told = root, Config(checks=["test -f README.md"]), []

    def git(self, *args):
        return git(self.root, *args)

    def commit(self, path, text, message="By hand"):
        (self.root / path).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def begin(self):
        git(self.root.parent, "init", "-q", "-b", "main", self.root)
        base = self.commit("README.md", "Shop\n")
        self.git("switch", "-qc", BRANCH)
        folder = self.root / FOLDER
        explored = ExplorerReply(summary="Refunds", complexity="simple", specification=SPECIFICATION)
        write_exploration(folder, "Add refunds", explored, "Add refunds")
        write_plan(folder, "Add refunds", PlannerReply(summary="Refunds", tasks=TASKS))
        state = self.change.new_state().model_copy(update={"title": "Add refunds", "base": base, "base_branch": "main"})
        state.approved = read_plan(folder).digest()
        reconcile(state, read_plan(folder), {})
        self.change.store.replace(state)
        self.land("01")

    @property
    def change(self):
        return find_change(FOLDER, self.root)

    def land(self, task_id):
        with self.change.store.update() as state:
            record = state.tasks[task_id]
            met = [{"number": 1, "met": True, "evidence": f"Saw {task_id} run"}]
            record.criteria, record.verdict = (
                ["It | works"],
                VerifierReply(verdict="PASS", summary="Good", criteria=met),
            )
            record.warnings = ["No test for <zero>"] if task_id == "01" else []
            record.evidence = [RuleResult(rule="checks", outcome="passed", note="Ran `make a|b`.")]
            state.calls.append(Call(role="coder", task=task_id, input_tokens=1000, dollars=0.25))
            complete(state, task_id, inspect=False)
            state.phases[1].status = "passed" if task_id == "02" else "open"
            state.generation += 1
        (self.root / FOLDER / "state.json").write_text(state.model_dump_json())
        self.commit(f"{task_id}.py", "pass\n", f"feat: task\n\nEpcv-Change: {NAME}\nEpcv-Task: {task_id}\nEpcv-Run: 1")

    def fail(self, task_id):
        with self.change.store.update() as state:
            red = Finding(level="fail", message="pytest is red", detail="Traceback in /home/tester")
            record = state.tasks[task_id]
            record.failures = [Failure(source="checks", findings=[red])]
            record.evidence = [
                RuleResult(rule="secrets", outcome="passed"),
                RuleResult(rule="checks", outcome="failed"),
            ]
            give_up(state, task_id, "pytest is red", None)

    def finish(self, **options):
        return finish_change(find_change(NAME, self.root), self.config, tell=self.told.append, **options)

    def show(self, path):
        return self.git("show", f"{BRANCH}:{path}")

    def hook(self, name, script):
        (file := self.root / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
