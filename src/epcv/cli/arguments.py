"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

ChangeName = Annotated[
    str, Argument(metavar="CHANGE", help="A change folder's path, its key, or its name or the start of that.")
]
AnyChange = Annotated[
    str | None, Argument(metavar="[CHANGE]", help="Needed only where several changes could be meant.")
]
RequestText = Annotated[str, Argument(metavar="REQUEST", help="Text, a file, a ticket, or a change to continue.")]
TaskId = Annotated[str, Argument(metavar="TASK", help="A task's id.")]
NextTask = Annotated[str | None, Argument(metavar="[TASK]", help="Unset: the task in hand, or the next.")]

Key = Annotated[str, Option("--id", metavar="KEY", help="A ticket key to name the change after.", show_default=False)]
Yes = Annotated[bool, Option("--yes", "-y", help="Approve the direction and plan gates; take the suggested answers.")]
Quick = Annotated[bool, Option("--quick", help="For a small change: no separate exploration, and one gate.")]
Hitl = Annotated[bool, Option("--hitl", help="Wait at a gate after each phase.")]
NoWait = Annotated[bool, Option("--no-wait", help="Exit 3 at a gate. Answer it, and the same command continues.")]
Jobs = Annotated[int, Option("--jobs", "-j", min=1, max=64, help="Tasks to run at once, each in its own worktree.")]
MaxSteps = Annotated[int | None, Option("--max-steps", min=1, help="Stop after running this many tasks.")]
Worktree = Annotated[bool, Option("--worktree", help="Work away from this checkout, which may then be dirty.")]
AllowRed = Annotated[bool, Option("--allow-red", help="The checks are red, and this change is meant to fix them.")]
Base = Annotated[str | None, Option("--base", metavar="REF", help="Where a new change's branch starts. Unset: HEAD.")]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="Start no model call after this, as in 07:00.")]
Level = Annotated[
    Literal["simple", "moderate", "complex"] | None, Option("--complexity", help="Overrule the explorer.")
]
PlanAll = Annotated[bool, Option("--plan-all", help="Plan every phase now, leaving none as an outline.")]
Answers = Annotated[Path | None, Option("--answers", exists=True, dir_okay=False, help="The interview's answers.")]
Note = Annotated[str, Option("--note", "-m", metavar="TEXT", help="What the agents should know.", show_default=False)]
Local = Annotated[bool, Option("--local", help="Use epcv's own Prefect server, even if another is configured.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show Prefect's logs too.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Detach = Annotated[bool, Option("--detach", help="Hand it to the work pool, and return at once. See: epcv deploy")]
OneTask = Annotated[str | None, Argument(metavar="[TASK]", help="Only this task.")]
Pool = Annotated[str | None, Option("--pool", metavar="NAME", help="The work pool. Unset: this repository's own.")]
