"""One poll of a pull request: do what its state calls for, until nothing more can be done now.

Each pass takes the first step that is due, and then reads everything again. What is due follows from git, the store
and the forge alone, so that a poll can be killed anywhere and repeats nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from epcv.blocks.forges.base import Forge
from epcv.blocks.service import Rejected
from epcv.change import lock
from epcv.change.follow_ups import add_follow_up, unfinished_merge
from epcv.change.pull_request import CiResult, Progress
from epcv.change.report import tip_verdict
from epcv.change.schedule import is_finished, open_phase
from epcv.change.state import Cycle, Finding, MergeSource, State
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import Exit, Refused
from epcv.run.follow_up import ci
from epcv.run.follow_up.comments import new_comments, order_answers
from epcv.run.follow_up.pushed import fast_forward, pushed_by_others
from epcv.run.follow_up.texts import fix_task
from epcv.run.lookup.base import find_base
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import latest_state
from epcv.run.options import Options
from epcv.run.result import RunResult
from epcv.run.review.model import Kind, Review
from epcv.run.review.reading import read_review
from epcv.tasks.watch.request import Conversation, Followed, find_request
from epcv.text import counted, some

_MOST_PASSES = 30


class WatchHost(ABC):
    """The place where a request is followed, a terminal or a worker, which decides how work is run and pushed."""

    change: Change
    has_stale_description = False
    """Work has been pushed, as a worker's is with each commit, and has not been published."""

    @abstractmethod
    def config(self) -> Config:
        """Return the settings as they are now."""

    @abstractmethod
    def status(self) -> Status:
        """Return where the change stands now."""

    @abstractmethod
    def forge(self) -> Forge:
        """Return the forge, with its credentials."""

    @abstractmethod
    def fetch(self, *branches: str) -> dict[str, str]:
        """Fetch these branches, and return the tips of those that the remote has."""

    @abstractmethod
    def run(self, options: Options) -> RunResult:
        """Run the change once."""

    @abstractmethod
    def verify(self) -> Status:
        """Verify the tip."""

    @abstractmethod
    def publish(self, *, squashed: bool) -> None:
        """Push the verified work, and bring the request's description up to date."""

    @abstractmethod
    def say(self, text: str) -> None:
        """Report progress."""


@dataclass(frozen=True)
class Standing:
    """Where a poll has left the request."""

    exit_code: Exit
    message: str
    final: bool = False
    """Another poll would change nothing."""


def poll(host: WatchHost, *, merge: bool) -> Standing:
    """Handle what the request has now. With `merge`, merge it if it is ready."""
    if lock.holder(host.change.store.run_lock) is not None:
        return Standing(Exit.STOPPED, f"Waiting for another run of {host.change.name} to end.")
    forge = host.forge()
    followed = find_request(forge, host.change)
    for _ in range(_MOST_PASSES):
        progress = forge.progress(followed.request.number)
        if progress.state == "merged":
            return Standing(Exit.DONE, f"Merged: {followed.request.url}", final=True)
        if progress.state == "closed":
            return Standing(Exit.FAILED, f"Closed without merging: {followed.request.url}", final=True)
        standing = _Pass(host, forge, followed, progress).take_step(merge=merge)
        if standing:
            return standing
    return Standing(Exit.STOPPED, f"The {forge.noun} keeps changing.")


class _Pass:
    """The request and the change at one moment. Each step returns None after work, and else where things stand."""

    def __init__(self, host: WatchHost, forge: Forge, followed: Followed, progress: Progress) -> None:
        self._host = host
        self._forge = forge
        self._followed = followed
        self._progress = progress
        self._change = host.change
        self._number = followed.request.number
        self._config = host.config()
        # The forge's own record of the head lags behind a push.
        tips = host.fetch(progress.base, followed.branch)
        if len(tips) < 2:
            raise Refused(f"The remote lacks {followed.branch} or {progress.base}. See {followed.request.url}")
        self._head = tips[followed.branch]
        self._status = host.status()
        self._base = replace(find_base(self._change, self._status.state, self._config, progress.base), local=None)
        self._talk = Conversation(forge, self._number, self._config.forge.bots)

    def take_step(self, *, merge: bool) -> Standing | None:
        state = self._status.state
        if unfinished_merge(state):
            return self._run(Options("sync", allow_red=self._is_red))
        if pushed := self._pushed_by_others():
            return self._take_in(pushed)
        if not is_finished(state):
            return self._finish_work()
        if not self._status.verified:
            return self._verify()
        if self._is_unpushed() or self._host.has_stale_description:
            self._host.publish(squashed=self._followed.squashed)
            self._host.say(f"Pushed {self._followed.branch}.")
            return None
        if posted := self._talk.post_replies(self._status):
            self._host.say(f"Answered {counted(posted, 'comment')}.")
        # A conflict keeps CI from starting, so it is looked for first.
        if self._base.conflicts_with(self._head):
            return self._begin_cycle(f"a conflict with {self._progress.base}", self._base.remote or "", self._sync)
        if self._progress.must_be_updated and self._base.commits_behind(self._head):
            return self._sync()
        if self._is_ci_over and (failed := self._own_failures()):
            return self._fix("CI", [self._as_finding(result) for result in failed])
        if comments := new_comments(self._talk.discussions, state, self._talk.is_trusted):
            what = counted(len(comments), "review comment")
            return self._begin_cycle(what, " ".join(comments), edit=lambda state: order_answers(state, comments))
        return self._obstacle() or self._conclude(merge=merge)

    # The branch

    @property
    def _is_red(self) -> bool:
        return self._status.failed_verification is not None

    @cached_property
    def _review(self) -> Review:
        return read_review(self._change, self._config, self._status, self._progress.base)

    def _pushed_by_others(self) -> MergeSource | None:
        name = f"{self._config.forge.remote}/{self._followed.branch}"
        fork = self._base.fork(self._head) or self._head
        return pushed_by_others(self._change, self._head, name, fork, squashed=self._followed.squashed)

    def _take_in(self, pushed: MergeSource) -> Standing | None:
        self._host.say(f"Taking in the commits that were pushed to {pushed.name}.")
        if not self._followed.squashed and fast_forward(self._change, pushed.commit):
            return None
        return self._run(Options("sync", merge=pushed, allow_red=self._is_red))

    def _is_unpushed(self) -> bool:
        """Return whether the request lacks some of the work. The plan's files alone are not worth a CI run."""
        git = self._change.git
        tip = self._change.tip() or self._head
        is_plans = self._review.plan_paths.holds
        if not all(is_plans(found.path) for found in git.changes(self._head, tip)):
            return True
        return self._base.commits_behind(tip) < self._base.commits_behind(self._head)

    def _finish_work(self) -> Standing | None:
        state = self._status.state
        if not state.rejected and state.planning and state.planning.order:
            result = self._host.run(Options("plan"))
            # A plan that is turned down ends that run with a failure, and leaves only replies to post.
            return None if result.exit_code == Exit.FAILED else _unless_done(result)
        if not state.rejected and open_phase(state) is not None:
            result = self._host.run(Options("batch", hitl=state.hitl, allow_red=self._is_red))
            return None if result.exit_code == Exit.FAILED else _unless_done(result)
        return self._needs_a_person(" ".join(list(self._review.unfinished())[:5]))

    def _verify(self) -> Standing | None:
        status = self._status
        if not status.verification or status.verification.outcome != "failed":
            status = self._host.verify()
        if status.verified:
            return None
        if status.verification and status.verification.failures:
            return self._fix("its checks", status.verification.failures)
        return self._needs_a_person(tip_verdict(status))

    def _sync(self) -> Standing | None:
        return self._run(Options("sync", merge=self._base.as_source(self._config.forge.remote)))

    def _run(self, options: Options) -> Standing | None:
        """Make a merge. One that is made, and leaves the tip red, is dealt with by the next pass."""
        result = self._host.run(options)
        if result.exit_code != Exit.FAILED:
            return _unless_done(result)
        tip = self._change.tip()
        if options.merge and tip and self._change.git.is_ancestor(options.merge.commit, tip):
            return None
        return self._needs_a_person("The merge did not pass, and the branch's code is as it was.")

    # Cycles

    def _fix(self, what: str, red: Sequence[Finding]) -> Standing | None:
        task = fix_task(what, red, [file.path for file in self._review.work.files])
        failure = f"a failure in {what} ({some([finding.message for finding in red], 3)})"
        return self._begin_cycle(failure, ci.signature(red), edit=lambda state: add_follow_up(state, task))

    def _begin_cycle(
        self,
        what: str,
        signature: str,
        work: Callable[[], Standing | None] = lambda: None,
        *,
        edit: Callable[[State], object] = lambda _: None,
    ) -> Standing | None:
        """Count one more cycle, in the same update as the `edit` that orders its work. Or stop, if none is left."""
        # Once a person has committed to the branch, the count begins again.
        others = sum(remark.kind is Kind.OTHER_COMMIT for remark in self._review.attention)
        cycles = [cycle for cycle in self._status.state.cycles if cycle.other_commits == others]
        if any(cycle.signature == signature and cycle.was_tried for cycle in cycles):
            return self._needs_a_person(f"It has {what} for the second time.")
        most = self._config.forge.watch_cycles
        is_counted = any(cycle.signature == signature for cycle in cycles)
        if len(cycles) >= most and not is_counted:
            return self._needs_a_person(
                f"Its {counted(most, 'cycle')} of follow-up work are used (`watch_cycles` under [forge]). Left: {what}."
            )
        self._host.say(f"Working on {what}.")

        def begin(state: State) -> None:
            edit(state)
            if not is_counted:
                state.cycles.append(Cycle(what=what, signature=signature, other_commits=others))

        self._edit_state(begin)
        standing = work()
        if not standing or standing.exit_code == Exit.FAILED:
            self._edit_state(_note_tried)
        return standing

    def _edit_state(self, edit: Callable[[State], object]) -> None:
        store = self._change.store
        with lock.running(store.run_lock, self._change.name):
            store.replace(latest_state(self._change, self._change.home()))
            with store.update() as state:
                edit(state)

    # CI, and merging

    @cached_property
    def _ci(self) -> list[CiResult]:
        return self._forge.ci(self._head, self._number)

    @property
    def _is_ci_over(self) -> bool:
        return bool(self._ci) and not ci.names_in(self._ci, "running")

    @cached_property
    def _failing_on_base(self) -> list[str]:
        if not ci.names_in(self._ci, "failed") or not self._base.remote:
            return []
        return ci.names_in(self._forge.ci(self._base.remote), "failed")

    def _own_failures(self) -> list[CiResult]:
        return [result for result in self._ci if result.state == "failed" and result.name not in self._failing_on_base]

    def _as_finding(self, result: CiResult) -> Finding:
        log = self._forge.ci_log(result)
        detail = "\n".join(dict.fromkeys(text for text in (result.description, log) if text))
        return Finding(level="fail", message=f"{result.name} failed", detail=detail or "It has no log.")

    def _obstacle(self) -> Standing | None:
        """Return what the request waits for, or None if it is green with nothing open."""
        if problem := ci.for_a_person(self._ci, self._failing_on_base, self._progress.base):
            # Somebody may run the job again or fix the base, so polling goes on.
            return Standing(Exit.FAILED, f"{problem} See {self._followed.request.url}")
        if not self._ci:
            return _waiting("CI, which has reported nothing yet")
        if running := ci.names_in(self._ci, "running"):
            return _waiting(f"CI: {some(running)}")
        if reviewers := self._forge.asking_for_changes(self._number):
            return _waiting(f"{some(reviewers)}, who asked for changes, to review it again")
        if threads := self._talk.open_threads(self._status):
            return _waiting(f"somebody to resolve {counted(threads, 'open thread')}")
        if self._progress.draft:
            return _waiting("somebody to mark the draft as ready")
        if self._progress.obstacle:
            return _waiting(f"the forge: {self._progress.obstacle}")
        return None

    def _conclude(self, *, merge: bool) -> Standing:
        url = self._followed.request.url
        if not merge:
            return Standing(Exit.DONE, f"Verified and green, with nothing open: {url}")
        if self._progress.head != self._head or not self._progress.mergeable:
            return _waiting("the forge to find that it can be merged")
        try:
            self._forge.merge(self._number, self._head)
        except Rejected as error:
            return _waiting(f"the forge, which declined to merge it. {error}")
        return Standing(Exit.DONE, f"Merged: {url}", final=True)

    def _needs_a_person(self, why: str) -> Standing:
        name = self._change.name
        message = f"{name} needs a person. {why}\nSee {self._followed.request.url}, and: epcv review {name}"
        return Standing(Exit.FAILED, message, final=True)


def _note_tried(state: State) -> None:
    for cycle in state.cycles:
        cycle.was_tried = True


def _waiting(what: str) -> Standing:
    return Standing(Exit.STOPPED, f"Waiting for {what.rstrip('.')}.")


def _unless_done(result: RunResult) -> Standing | None:
    if result.exit_code == Exit.DONE:
        return None
    return Standing(result.exit_code, result.message, final=True)
