"""The state that a run starts from: the latest that is known, with what the command line adds."""

from collections.abc import Callable
from pathlib import Path

from epcv.change import transitions
from epcv.change.decisions import REQUESTED, set_hitl, take_quick_path
from epcv.change.state import State
from epcv.errors import Refused
from epcv.files import read_text
from epcv.run.checkout import branch
from epcv.run.gates.answers import person
from epcv.run.lookup.locate import REQUEST_FILE, Change, request_file
from epcv.run.lookup.request import Request
from epcv.run.lookup.status import latest_state, plan_at
from epcv.run.options import Options
from epcv.run.plan.divergence import divergence


def load_state(change: Change, options: Options, request: Request | None, warn: Callable[[str], None]) -> State:
    """Put the state for this run in the change's store, and return it."""
    notice = divergence(change)
    if notice:
        raise Refused(notice)
    home = change.home()
    state = latest_state(change, home, warn).model_copy(deep=True)
    if _is_new(change, state):
        state = _state_for_request(change, request)
        # A worker's git name is nobody's. It records the name from the run form.
        if not options.on_worker:
            state.record(REQUESTED, actor=person(change.git))
    state.folder = change.folder
    state.plan = change.plan
    state.stopped = None
    _forget_earlier_run(change, state)
    _take_options(state, options)
    _take_base(change, state, options.base, warn)
    change.store.replace(state)
    if not change.tip():
        _require_draft_here(change, state, home)
    return state


def _is_new(change: Change, state: State) -> bool:
    """Return whether the change has no record, no branch and no plan."""
    if state.planning or state.base or state.tasks:
        return False
    return not change.tip() and not plan_at(change.git.root / change.plan)


def _state_for_request(change: Change, request: Request | None) -> State:
    if request:
        return request.state_for(change)
    file = request_file(change.git.root / change.folder)
    if not file:
        raise Refused(f"{change.folder} has neither tasks nor a request. Write one in {change.folder}/{REQUEST_FILE}")
    return Request(read_text(file)).state_for(change)


def _forget_earlier_run(change: Change, state: State) -> None:
    """Make a dead run's tasks pending again, and forget held work that this repository does not have."""
    for record in state.tasks.values():
        if record.status == "running":
            transitions.interrupt(record)
        if record.work and not change.git.commit_id(record.work.commit):
            record.work = None
    if not all(state.tasks[task_id].work for task_id in state.carried):
        state.carried = []


def _take_options(state: State, options: Options) -> None:
    """Note the flags that outlast the command."""
    # A supervised run keeps the phase gates that it was once asked for. A batch has them only when it is asked now.
    if options.hitl or (options.mode == "batch" and not options.scheduled):
        set_hitl(state, options.hitl)
    planning = state.planning
    if not planning:
        return
    if options.complexity and not planning.direction_approved:
        planning.complexity = options.complexity
        planning.complexity_by_person = True
    if options.plan_all:
        planning.plan_all = True
    has_begun = planning.explored or planning.direction_approved or state.gates > 0
    if options.quick and not has_begun:
        take_quick_path(planning)


def _take_base(change: Change, state: State, base: str | None, warn: Callable[[str], None]) -> None:
    """Remember --base until the branch begins, which may be in a later command."""
    if not base:
        return
    if not state.base:
        branch.starting_commit(change, base)  # A name that is refused is not remembered.
        state.base_branch = base
    elif base != state.base_branch and change.tip():
        warn(
            f"{change.branch} has begun already, so --base changes nothing. To move it: "
            f"git rebase --onto {base} {state.base[:10]} {change.branch}"
        )


def _require_draft_here(change: Change, state: State, home: Path | None) -> None:
    """Refuse a change with no branch unless its files are in this checkout, and note that they are."""
    root = change.git.root
    if home and home != root:
        raise Refused(f"The draft of {change.name} is in {home}. Run epcv there.")
    if state.approved and not (root / change.plan).exists():
        raise Refused(
            f"{change.plan} and the branch {change.branch} are gone. Bring one back, or forget the change by "
            f"removing {change.store.folder}"
        )
    (change.store.folder / "drafted-in").write_text(str(root))
