"""From a person's checkout to the pool: the change is committed to its branch, which is pushed."""

import contextlib
from collections.abc import Callable, Iterator

from epcv.config.model import Config
from epcv.errors import Refused, Stopped
from epcv.run import admission
from epcv.run.context import Run
from epcv.run.display import Display
from epcv.run.lookup.locate import Change
from epcv.run.lookup.request import Request
from epcv.run.options import Options
from epcv.run.startup import open_run
from epcv.team.naming import Place
from epcv.team.remote import Remote, kept_ref, loose_work


@contextlib.contextmanager
def opened(
    change: Change, config: Config, display: Display, request: Request | None = None, base: str | None = None
) -> Iterator[Run]:
    """As a run that starts nothing, and leaves the checkout on its branch."""
    place, checkout = Place.of(change.git, config), change.checked_out_in()
    if checkout and not place.remote:
        raise Refused(
            f"A worker cannot push to {change.branch} while it is checked out in {checkout}. Switch to another branch."
        )
    admission.require_repository(change.git, to_commit=True, in_place=False)
    options = Options("plan", worktree=checkout != change.git.root, base=base)
    bare = config.model_copy(update={"setup": [], "copy_files": [], "checks": []})
    with open_run(change, options, bare, display, request) as run:
        yield run


def hand_over(run: Run, place: Place, title: str, *, queued: bool, warn: Callable[[str], None]) -> None:
    was_queued = run.state.queued
    with run.store.update() as state:
        state.queued, state.pooled, state.on_worker = queued, True, False
    try:
        run.checkouts.enter_branch(keeping_edits=True)
        run.commits.checkpoint(title)
        _publish(run.change, place, warn)
    except (Refused, Stopped):
        with run.store.update() as state:
            state.queued = was_queued
        raise


def _publish(change: Change, place: Place, warn: Callable[[str], None]) -> None:
    work = loose_work(change.store.read())
    if not place.remote:
        for commit in filter(change.git.commit_id, work):
            change.git.point(kept_ref(change.name, commit), commit)
        return
    remote = Remote(change.git, place.remote, ask=True)
    remote.push_work(change.name, work, warn)
    try:
        remote.push_branch(change)
    except Stopped as error:
        raise Stopped(f"{error}\nThe change is safe on {change.branch}, but no worker has it.") from error
