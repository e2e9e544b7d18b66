"""Explore: learn what a request means, or why a task keeps failing."""

from epcv.change.interview import most_questions, within_limit
from epcv.change.replies import ExplorerAnswer, ExplorerReply
from epcv.formats.drafting import write_answers, write_exploration
from epcv.run import briefing
from epcv.run.context import Run
from epcv.run.display import GateView
from epcv.run.gates.revisions import keep_for_comparison, parts_of_direction
from epcv.run.gates.views import text_of
from epcv.run.job import Job
from epcv.run.lookup.status import EXPLORATION_FILE, SPECIFICATION_FILE
from epcv.run.plan.planning import current_planning
from epcv.tasks.ask import Asking, Unusable, ask
from epcv.tasks.phase import phase
from epcv.text import one_line
from epcv.workspace.masking import mask, masked

LONGEST_DRAFT = 100_000
"""Characters in any one field of an exploration or a plan."""


@phase
def explore(run: Run) -> None:
    """Ask the explorer about the request, and write the exploration and the specification."""
    planning = current_planning(run)
    folder = run.plan_sync.folder
    if planning.answered:
        with run.plan_sync.redrafting():
            write_answers(folder, [masked(pair, LONGEST_DRAFT) for pair in planning.answered])
    drafts = [text_of(folder / EXPLORATION_FILE), text_of(folder / SPECIFICATION_FILE)]
    keep_for_comparison(run.store, parts_of_direction(folder))
    with run.checkouts.for_reading("explore") as checkout:
        reply = ask(
            Asking(run, "explorer", checkout),
            "explore",
            ExplorerReply,
            request=run.request,
            planning=planning,
            earlier="\n\n".join(filter(None, drafts)),
            most_questions=most_questions(planning),
        )
    reply = within_limit(masked(reply, LONGEST_DRAFT), planning)
    if planning.complexity_by_person and planning.complexity:
        reply.complexity = planning.complexity

    write_direction(run, reply)
    with run.store.update() as state:
        assert state.planning
        state.planning.questions = reply.questions
        state.planning.explored = True
        state.planning.complexity = reply.complexity


def write_direction(run: Run, reply: ExplorerReply) -> None:
    """Write the exploration and the specification, and give the change the reply's title."""
    title = run.state.title
    # A ticket has a title of its own, unless that was cut short.
    if reply.title and (not run.state.ticket or title.endswith("…")):
        title = one_line(reply.title, 80)
    with run.plan_sync.redrafting():
        write_exploration(run.plan_sync.folder, title, reply, run.request)
    with run.store.update() as state:
        state.title = title


def answer_question(run: Run, view: GateView, question: str) -> str:
    """Put a person's question about a gate to the explorer, and return its answer. Only the spend is recorded."""
    with run.checkouts.for_a_question() as checkout:
        reply = ask(
            Asking(run, "explorer", checkout),
            "question",
            ExplorerAnswer,
            request=run.request,
            shown=view.markdown,
            question=question,
        )
    return mask(reply.summary)


@phase
def explore_failure(job: Job) -> None:
    """Ask the explorer why a task keeps failing, so that the coder gets new evidence in place of one more patch."""
    job.step("explore")
    notes = []
    try:
        reply = ask(
            Asking(job.run, "explorer", job.checkout, job),
            "diagnose",
            ExplorerReply,
            task=job.task,
            shown=briefing.task_text(job.task),
            context=job.run.plan.context,
            failures=job.record.failures,
        )
    except Unusable as error:
        job.run.warn(f"{error}\nThe fix round goes ahead without it.")
    else:
        reply = masked(reply)
        notes.append("\n".join([f"An explorer looked into the failures, and found: {reply.summary}", *reply.findings]))
    with job.run.store.update() as state:
        record = state.tasks[job.task.id]
        record.notes += notes
        record.explored_round = job.round
