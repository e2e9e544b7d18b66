"""From a person's checkout to the pool: the change is committed to its branch, which is pushed."""

import contextlib
from collections.abc import Callable, Iterator

from epcv.config.model import Config
from epcv.errors import Refused, Stopped
from epcv.run import admission
from epcv.run.context import Run
from epcv.run.display import Display
from epcv.run.lookup.base import branch_named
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
    """Open the change as a run that starts no flow and no command, and leaves the person's checkout on its branch."""
    place = Place.of(change.git, config)
    checkout = change.checked_out_in()
    if checkout and not place.remote:
        raise Refused(
            f"A worker cannot push to {change.branch} while it is checked out in {checkout}. Switch to another branch."
        )
    admission.require_repository(change.git, to_commit=True, in_place=False)
    options = Options("plan", worktree=checkout != change.git.root, base=base)
    without_commands = config.model_copy(update={"setup": [], "copy_files": [], "checks": []})
    with open_run(change, options, without_commands, display, request) as run:
        yield run


def hand_over(run: Run, place: Place, title: str, *, queued: bool, warn: Callable[[str], None]) -> None:
    """Commit the change to its branch, with `title` as the subject, and put that where workers find it."""
    was_queued = run.state.queued
    with run.store.update() as state:
        state.queued = queued
        state.pooled = True
        state.on_worker = False
    try:
        run.checkouts.enter_branch(keeping_edits=True)
        if place.remote:
            _name_base_without_remote(run, place.remote)
        run.commits.checkpoint(title)
        _publish(run.change, place, warn)
    except (Refused, Stopped):
        with run.store.update() as state:
            state.queued = was_queued
        raise


def _name_base_without_remote(run: Run, remote: str) -> None:
    """Store a base such as `upstream/release` as `release`, because a worker has another name for the remote."""
    branch = branch_named(run.change.git, run.state.base_branch or "", remote)
    if branch and branch != run.state.base_branch:
        with run.store.update() as state:
            state.base_branch = branch


def _publish(change: Change, place: Place, warn: Callable[[str], None]) -> None:
    """Push the branch and its loose work. With no remote, workers fetch from here, so the work only needs refs."""
    work = loose_work(change.store.read())
    if not place.remote:
        for commit in work:
            if change.git.commit_id(commit):
                change.git.point(kept_ref(change.name, commit), commit)
        return
    remote = Remote(change.git, place.remote, ask=True)
    remote.push_work(change.name, work, warn)
    try:
        remote.push_branch(change)
    except Stopped as error:
        raise Stopped(f"{error}\nThe change is safe on {change.branch}, but no worker has it.") from error
