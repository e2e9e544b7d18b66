"""`epcv batch --dry-run`: what was understood, with nothing run or written."""

import contextlib
from dataclasses import replace
from pathlib import Path

from epcv.change.report import table
from epcv.change.schedule import running_order
from epcv.cli.output import show_markdown, warn
from epcv.evidence.checks.commands import allowed_commands
from epcv.formats.registry import read_plan
from epcv.run.admission import require_runnable
from epcv.run.gates.views import outline_notice
from epcv.run.lookup.locate import exists, find_change
from epcv.run.lookup.status import files_of, look_up
from epcv.run.plan.removals import as_looked_at
from epcv.run.steering import config_or_defaults
from epcv.text import fenced, inline
from epcv.workspace.git.commands import Git


def show_what_would_run(text: str, jobs: int, max_steps: int | None) -> None:
    cwd = Path.cwd()
    state, git = look_up(text, cwd, warn).state, Git.find(cwd / text if exists(cwd / text) else cwd)
    with files_of(find_change(text, cwd)) if git else contextlib.nullcontext(cwd) as root:
        plan = as_looked_at(read_plan(root / state.plan), state)
    config = config_or_defaults(git.root if git else cwd)
    require_runnable(plan, state)
    order = running_order(state, plan, jobs)[:max_steps]
    rows = (
        (
            place,
            inline(task.id),
            task.phase,
            inline(task.title, 80),
            inline(", ".join(task.depends_on)) or "—",
            "test first" if task.test_first else inline(task.action),
        )
        for place, task in enumerate(order, 1)
    )
    left_out = [f"{task_id} ({record.status})" for task_id, record in state.tasks.items() if record.status != "pending"]
    commands = [*config.setup, *allowed_commands(config, replace(plan, tasks=tuple(order)))]
    parts = [
        f"# {inline(plan.title or state.change)}",
        f"Read as {plan.format}: {len(plan.tasks)} tasks, of which {len(order)} would run, on `{state.branch}`.",
        table(("Order", "Task", "Phase", "Title", "Needs", "Kind"), rows) if order else "",
        f"Not run: {inline(', '.join(left_out), 2000)}" if left_out else "",
        inline(outline_notice(plan, state.change), 1000),
        "## Commands that would run",
        fenced("\n".join(commands), "sh") if commands else "None: nothing would be tested.",
    ]
    show_markdown("\n\n".join(filter(None, parts)))
