"""Explore: learn what a request means, or why a task keeps failing."""

from epcv.change.interview import most_questions, within_limit
from epcv.change.replies import ExplorerReply
from epcv.formats.drafting import write_answers, write_exploration
from epcv.run.context import Run
from epcv.run.gates.views import SPECIFICATION_FILE, text_of
from epcv.run.job import Job
from epcv.run.lookup.status import EXPLORATION_FILE
from epcv.run.plan.planning import current_planning
from epcv.tasks.ask import Asking, Unusable, ask
from epcv.tasks.phase import phase
from epcv.text import one_line
from epcv.workspace.masking import masked

LONGEST_DRAFT = 100_000
"""Characters in any one field of an exploration or a plan."""


@phase
def explore(run: Run) -> None:
    planning, folder = current_planning(run), run.plan_sync.folder
    if planning.answered:
        with run.plan_sync.redrafting():
            write_answers(folder, [masked(pair, LONGEST_DRAFT) for pair in planning.answered])
    earlier = "\n\n".join(filter(None, (text_of(folder / name) for name in (EXPLORATION_FILE, SPECIFICATION_FILE))))
    with run.checkouts.for_reading("explore") as checkout:
        matter = {"planning": planning, "earlier": earlier, "most_questions": most_questions(planning)}
        reply = ask(Asking(run, "explorer", checkout), "explore", ExplorerReply, None, request=run.request, **matter)
    reply = within_limit(masked(reply, LONGEST_DRAFT), planning)
    if planning.complexity_by_person and planning.complexity:
        reply.complexity = planning.complexity
    # A request too long to be a title was cut short, and would be so in commit subjects too.
    title = one_line(reply.title, 80) if reply.title and run.state.title.endswith("…") else run.state.title
    with run.plan_sync.redrafting():
        write_exploration(folder, title, reply, run.request)
    with run.store.update() as state:
        assert state.planning
        state.title, state.planning.questions = title, reply.questions
        state.planning.explored, state.planning.complexity = True, reply.complexity


@phase
def explore_failure(job: Job) -> None:
    """The bug-fixing escape: new evidence for the coder, in place of one more patch."""
    job.step("explore")
    matter = {"task": job.task, "context": job.run.plan.context, "failures": job.record.failures}
    try:
        reply = masked(ask(Asking(job.run, "explorer", job.checkout, job), "diagnose", ExplorerReply, None, **matter))
        found = ["\n".join(["An explorer looked into the failures, and found: " + reply.summary, *reply.findings])]
    except Unusable as error:
        job.run.warn(f"{error}\nThe fix round goes ahead without it.")
        found = []
    with job.run.store.update() as state:
        state.tasks[job.task.id].notes += found
        state.tasks[job.task.id].explored_round = job.round
