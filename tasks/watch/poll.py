"""One poll of a pull request: do what its state calls for, until nothing more can be done now.

Each pass takes the first step that is due, and then reads everything again. What is due follows from git, the store
and the forge alone, so that a poll can be killed anywhere and repeats nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from epcv.blocks.forges.base import Forge
from epcv.blocks.service import Rejected
from epcv.change import lock, transitions
from epcv.change.follow_ups import add_follow_up, unfinished_merge
from epcv.change.pull_request import CiResult, Progress
from epcv.change.report import tip_verdict
from epcv.change.schedule import is_finished, open_phase
from epcv.change.state import Cycle, Finding, MergeSource, State
from epcv.errors import Exit, Refused
from epcv.run.follow_up import ci
from epcv.run.follow_up.comments import new_comments, note_posted, order_answers
from epcv.run.follow_up.pushed import RequestBranch, last_seen, note_seen
from epcv.run.follow_up.texts import fix_task
from epcv.run.lookup.base import find_base
from epcv.run.lookup.status import latest_state
from epcv.run.options import Options
from epcv.run.review.model import Kind
from epcv.run.review.reading import read_review
from epcv.tasks.watch.host import Standing, WatchHost, ended, waiting
from epcv.tasks.watch.request import Conversation, Followed, find_request
from epcv.text import counted, some

_MOST_PASSES = 30


def poll(host: WatchHost, *, merge: bool) -> Standing:
    """Handle what the request has now. With `merge`, merge it if it is ready."""
    if lock.holder(host.change.store.run_lock) is not None:
        return Standing(Exit.STOPPED, f"Waiting for another run of {host.change.name} to end.")
    forge = host.forge()
    followed = find_request(forge, host.change.name)
    for _ in range(_MOST_PASSES):
        progress = forge.progress(followed.request.number)
        if ending := ended(progress.state, followed.request.url):
            return ending
        try:
            standing = _Pass(host, forge, followed, progress).take_step(merge=merge)
        except Refused as error:
            # Such as uncommitted edits in the checkout, which a person can put right while polling goes on.
            return Standing(Exit.FAILED, f"{host.change.name} needs a person. {error}")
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
        remote_name = f"{host.config().forge.remote}/{followed.branch}"
        self._seen = last_seen(self._change) or self._change.git.commit_id(f"refs/remotes/{remote_name}")
        # The forge's own record of the head lags behind a push.
        tips = host.fetch(progress.base, followed.branch)
        if len(tips) < 2:
            raise Refused(f"The remote lacks {followed.branch} or {progress.base}. See {followed.request.url}")
        host.use_base(progress.base)
        self._config = host.config()
        self._head = tips[followed.branch]
        self._status = host.status()
        self._base = replace(find_base(self._change, self._status.state, self._config, progress.base), local=None)
        self._review = read_review(self._change, self._config, self._status, progress.base)
        is_plans = self._review.plan_paths.holds
        self._branch = RequestBranch(self._change, remote_name, self._head, self._base, followed.squashed, is_plans)
        self._talk = Conversation(forge, self._number, self._config.forge.bots)

    def take_step(self, *, merge: bool) -> Standing | None:
        state = self._status.state
        if self._seen and self._branch.has_dropped(self._seen):
            note_seen(self._change, self._seen)
            self._branch.follow_rewrite(self._seen, self._host.say)
            return None
        note_seen(self._change, self._head)
        self._follow_retargeting()
        if unpushed := self._branch.persons_unpushed_commits():
            return waiting(f"you to push or drop your own commits on {self._change.branch}: {some(unpushed, 3)}")
        if task_id := unfinished_merge(state):
            return self._merge_in(state.follow_ups[task_id].merges)
        if pushed := self._branch.pushed_by_others():
            self._host.say(f"Taking in the commits that were pushed to {pushed.name}.")
            return None if self._branch.fast_forward() else self._merge_in(pushed)
        if not is_finished(state):
            return self._finish_work()
        if not self._status.verified:
            return self._verify()
        if self._branch.lacks_work() or self._host.has_stale_description:
            self._host.publish(squashed=self._followed.squashed)
            self._host.say(f"Pushed {self._followed.branch}.")
            return None
        self._reply(is_pushed=True)
        return self._answer_the_request(merge=merge)

    def _answer_the_request(self, *, merge: bool) -> Standing | None:
        """Take the first step that the forge calls for, now that it has all of the work."""
        base = self._base.as_source(self._config.forge.remote)
        # A conflict keeps CI from starting, so it is looked for first.
        if base and self._base.conflicts_with(self._head):
            return self._begin_cycle(f"a conflict with {self._progress.base}", base.commit) or self._merge_in(base)
        if self._progress.must_be_updated and self._base.commits_behind(self._head):
            return self._merge_in(base)
        if self._is_ci_over and (failed := self._own_failures()):
            return self._fix("CI", [self._as_finding(result) for result in failed])
        if comments := new_comments(self._talk.discussions, self._status.state, self._talk.is_trusted):
            what = counted(len(comments), "review comment")
            return self._begin_cycle(what, " ".join(comments), lambda state: order_answers(state, comments))
        return self._obstacle() or self._conclude(merge=merge)

    # The change's own work

    def _follow_retargeting(self) -> None:
        """Take the request's base for the change's, unless epcv.toml names one."""
        base = self._progress.base
        if self._config.forge.base or find_base(self._change, self._status.state, self._config).branch == base:
            return

        def retarget(state: State) -> None:
            state.base_branch = base

        self._edit_state(retarget)

    def _finish_work(self) -> Standing | None:
        state = self._status.state
        if not state.rejected and state.planning and state.planning.order:
            return self._run(Options("plan"))
        if not state.rejected and open_phase(state) is not None:
            is_red = self._status.failed_verification is not None
            return self._run(Options("batch", hitl=state.hitl, allow_red=is_red))
        if needless := self._needless_fix():
            self._edit_state(lambda state: transitions.skip(state, needless, actor="epcv", note="No longer needed"))
            return None
        self._reply(is_pushed=False)
        return self._needs_a_person(" ".join(list(self._review.unfinished())[:5]))

    def _needless_fix(self) -> str | None:
        """Return a fix that is stuck, if its failure has gone or a person has committed since."""
        state = self._status.state
        for task_id, follow_up in state.follow_ups.items():
            is_stuck = follow_up.kind == "fix" and state.tasks[task_id].status in transitions.STUCK
            if is_stuck and (not self._cycles or self._has_no_failure()):
                return task_id
        return None

    def _has_no_failure(self) -> bool:
        # A worker's own commits start CI again, so having no result yet shows nothing.
        return self._status.verified and self._is_ci_over and not self._own_failures()

    def _verify(self) -> Standing | None:
        status = self._status
        if not status.verification or status.verification.outcome != "failed":
            status = self._host.verify()
        if status.verified:
            return None
        if status.verification and status.verification.failures:
            return self._fix("its checks", status.verification.failures)
        return self._needs_a_person(tip_verdict(status))

    def _merge_in(self, source: MergeSource | None) -> Standing | None:
        """Merge a commit. If that leaves the tip red, the next pass deals with it."""
        assert source
        if source.commit not in self._status.state.failed_merges:
            if standing := self._run(Options("sync", merge=source)):
                return standing
            if self._change.git.is_ancestor(source.commit, self._change.tip() or self._head):
                return None
        return self._needs_a_person(f"The merge of {source.name} did not pass, and the branch's code is as it was.")

    def _run(self, options: Options) -> Standing | None:
        """Run the change. What has failed, or was turned down, is in the state for the next pass to find."""
        result = self._host.run(options)
        if result.exit_code == Exit.REFUSED:
            return self._needs_a_person(result.message)
        if result.exit_code == Exit.STOPPED:
            return Standing(Exit.STOPPED, result.message, final=True)
        return None

    def _reply(self, *, is_pushed: bool) -> None:
        answered = self._talk.post_replies(self._status, is_pushed=is_pushed)
        if answered:
            self._edit_state(lambda state: note_posted(state, answered))
            self._host.say(f"Answered {counted(len(answered), 'comment')}.")

    # Cycles

    @property
    def _other_commits(self) -> int:
        return sum(remark.kind is Kind.OTHER_COMMIT for remark in self._review.attention)

    @property
    def _cycles(self) -> list[str]:
        """The signature of each cycle since a person last committed to the branch."""
        return [cycle.signature for cycle in self._status.state.cycles if cycle.other_commits == self._other_commits]

    def _fix(self, what: str, red: Sequence[Finding]) -> Standing | None:
        failure = f"a failure in {what} ({some([finding.message for finding in red], 3)})"
        signature = ci.signature(red)
        if signature in self._cycles:
            return self._needs_a_person(f"It has {failure} for the second time.")
        task = fix_task(what, red, [file.path for file in self._review.work.files])
        return self._begin_cycle(failure, signature, lambda state: add_follow_up(state, task))

    def _begin_cycle(
        self, what: str, signature: str, order: Callable[[State], object] | None = None
    ) -> Standing | None:
        """Record a cycle and the `order` for its work in one update, unless it is recorded. Stop if none is left."""
        if signature in self._cycles:
            return None
        most = self._config.forge.watch_cycles
        if len(self._cycles) >= most:
            return self._needs_a_person(
                f"Its {counted(most, 'cycle')} of follow-up work are used (`watch_cycles` under [forge]). Left: {what}."
            )

        def begin(state: State) -> None:
            state.cycles.append(Cycle(what=what, signature=signature, other_commits=self._other_commits))
            if order:
                order(state)

        self._host.say(f"Working on {what}.")
        self._edit_state(begin)
        return None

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
            return waiting("CI, which has reported nothing yet")
        if running := ci.names_in(self._ci, "running"):
            return waiting(f"CI: {some(running)}")
        if reviewers := self._forge.asking_for_changes(self._number):
            return waiting(f"{some(reviewers)}, who asked for changes, to review it again")
        if threads := self._talk.open_threads(self._status):
            return waiting(f"somebody to resolve {counted(threads, 'open thread')}")
        if self._progress.draft:
            return waiting("somebody to mark the draft as ready")
        if self._progress.obstacle:
            return waiting(f"the forge: {self._progress.obstacle}")
        return None

    def _conclude(self, *, merge: bool) -> Standing:
        url = self._followed.request.url
        if not merge:
            return Standing(Exit.DONE, f"Verified and green, with nothing open: {url}")
        if self._progress.head != self._head or not self._progress.mergeable:
            return waiting("the forge to find that it can be merged")
        try:
            self._forge.merge(self._number, self._head)
        except Rejected as error:
            return waiting(f"the forge, which declined to merge it. {error}")
        return Standing(Exit.DONE, f"Merged: {url}", final=True)

    def _needs_a_person(self, why: str) -> Standing:
        name = self._change.name
        message = f"{name} needs a person. {why}\nSee {self._followed.request.url}, and: epcv review {name}"
        return Standing(Exit.FAILED, message, final=True)
