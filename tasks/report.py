"""Report: what happened, in the terminal, the change folder and the ticket. It ends with nothing uncommitted."""

from epcv.change.decisions import is_quick_plan
from epcv.change.report import REPORT_FILE, summary_report
from epcv.errors import ServiceError
from epcv.run.context import Run
from epcv.run.gates.views import text_of
from epcv.run.lookup.status import SPECIFICATION_FILE
from epcv.run.review.terminal import review_text
from epcv.tasks.ticket import Post, post_to_ticket
from epcv.text import one_line
from epcv.workspace.masking import mask


def report(run: Run, stop_reason: str | None = None) -> str | None:
    """Write, show, post and commit the report, and return it. Return None if coding has not begun."""
    with run.store.update() as state:
        state.stopped = None
        if stop_reason:
            state.stopped = one_line(mask(stop_reason), 500)
    if not run.plan_sync.sync():
        return None
    if not run.state.base or not run.plan_sync.git.is_on(run.change.branch):
        if run.state.planning and not run.plan_sync.entered:
            run.plan_sync.mark()
            run.plan_sync.export(run.state)
        return None
    status = run.plan_sync.status()
    markdown = summary_report(status)
    run.plan_sync.write(REPORT_FILE, markdown)
    if run.options.codes and not run.options.manual and not run.options.watching:
        run.display.say(f"\n{mask(review_text(run.review(), run.display.width, short=True))}\n")
    if status.standing == "failed":
        _post(run, "failure report", markdown)
    elif status.standing == "done" and status.verified:
        _post(run, "report", markdown)
    run.commits.checkpoint(f"Record the progress of {run.change.name}")
    return markdown


def post_specification(run: Run) -> None:
    """Post the specification to the ticket, once its direction is approved."""
    if run.state.planning and run.state.planning.direction_approved and not is_quick_plan(run.state):
        _post(run, "specification", text_of(run.plan_sync.folder / SPECIFICATION_FILE))


def _post(run: Run, what: Post, markdown: str) -> None:
    """Post to the change's ticket, if that is wanted and has not been done."""
    state = run.state
    if not state.ticket or not run.config.tracker.post or what in state.posted:
        return
    try:
        post_to_ticket(state.ticket, what, mask(markdown), state.change, run.change.git.root, run.config)
    except ServiceError as error:
        run.warn(f"{error} The next run tries again.")
        return
    with run.store.update() as state:
        state.posted.append(what)
    run.say(f"Posted the {what} to {state.ticket}")
