"""Wrapping a change up: its commit message and description, committed to its branch wherever that is."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from epcv.change import lock
from epcv.change.reconcile import reconcile
from epcv.change.report import DESCRIPTION_FILE, MESSAGE_FILE
from epcv.change.status import Status
from epcv.change.ticket import closing_reference
from epcv.change.trusted_sites import find_repository
from epcv.config.model import Config
from epcv.errors import Refused, Stopped
from epcv.files import Document
from epcv.run import admission
from epcv.run.checkout.branch import read_files
from epcv.run.checkout.held import CLAIM_FILE
from epcv.run.committer import Committer
from epcv.run.finish.text import Outcome, commit_message, description
from epcv.run.lookup.base import Base, find_base
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import files_of, plan_at, read_status
from epcv.run.messages import check_template, compose, trailers
from epcv.run.plan.removals import without_forgotten
from epcv.run.review.model import Kind
from epcv.run.review.reading import make_review
from epcv.run.verification.record import PlanPaths
from epcv.run.verification.tip import verify_at_rest
from epcv.workspace.git.commands import Git
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.git.worktrees import reconnect_worktrees
from epcv.workspace.process.runner import Runner
from epcv.workspace.workspace import PRIVATE_FOLDER
from epcv.workspace.writer import Writer

__all__ = ["DESCRIPTION_FILE", "MESSAGE_FILE", "Summary", "WrapUp", "wrapping_up"]

# Names each text that epcv wrote by its blob, which tells it from a person's, after a rebase too.
_WROTE = "Epcv-Wrote"


@dataclass(frozen=True)
class Summary:
    """A change's commit message and description, as they are on its branch."""

    message: str
    description: str
    finished: bool


class WrapUp:
    """A change that is being wrapped up, under its run lock. `tip` and `status` follow what is done to it."""

    def __init__(
        self,
        change: Change,
        config: Config,
        status: Status,
        tip: str,
        tell: Callable[[str], None],
        *,
        base_branch: str | None = None,
    ) -> None:
        self.change = change
        self.git = change.git
        self.config = config
        self.tell = tell
        self.status = status
        self.tip = tip
        self.base_branch = find_base(change, status.state, config, base_branch).branch

    def onto(self, base_branch: str) -> "WrapUp":
        """Return a wrap-up of the same change, for merging it into this branch."""
        return WrapUp(self.change, self.config, self.status, self.tip, self.tell, base_branch=base_branch)

    @cached_property
    def committer(self) -> Committer:
        return Committer(self.git, Hooks(self.git, Runner(sandbox=self.config.sandbox), self.config.check_timeout))

    def fork(self) -> str:
        """Return the newest commit that the branch shares with its base: where it began, or a later merge from it."""
        fork = self._base().fork(self.tip)
        if not fork:
            raise Refused(
                f"Where {self.change.branch} began is not known. Fetch its base branch in full, and name that as "
                'base = "main" under [forge] in epcv.toml.'
            )
        if fork == self.tip:
            raise Refused(f"{self.change.branch} has nothing that {self.base_branch or 'its base'} lacks.")
        return fork

    def _base(self) -> Base:
        return find_base(self.change, self.status.state, self.config, self.base_branch)

    def verify(self, say: Callable[[str], None]) -> None:
        """Verify the tip, unless it is verified already."""
        self.fork()  # A branch with nothing to finish is refused before any check runs.
        self.status = verify_at_rest(self.change, self.config, say, self.tell)
        if self.change.tip() != self.tip:
            raise Stopped(f"{self.change.branch} was moved while it was being verified. Run the same command again.")

    def write(self) -> Summary:
        """Commit the two files, unless the branch has them as they should be. A person's edits to them stand."""
        outcome = self._outcome()
        checkout = self.change.checked_out_in()
        texts = {
            MESSAGE_FILE: commit_message(outcome, self.config.commit.template),
            DESCRIPTION_FILE: description(outcome),
        }
        earlier_ids = self._ids_written_earlier()
        on_disk = {}
        if checkout:
            on_disk = read_files(checkout, [self.change.path_of(name) for name in texts])

        new_ids = []
        entries = {}
        for name, text in texts.items():
            path = (Path(self.change.folder) / name).as_posix()
            text_id = self._text_id(text)
            new_ids.append(text_id)
            edited = self._persons_text(path, checkout, earlier_ids, text_id)
            if edited:
                self.tell(f"Kept your edits to {path}. To have it written afresh, delete it.")
                texts[name] = edited
            entries[path] = ("100644", self._blob(texts[name]))

        writer = Writer(Git(checkout) if checkout else self.git, self.change.name, self.tell)
        for path, data in on_disk.items():
            writer.note_seen(path, data)  # It is epcv's own text, or a person's that is about to be committed.
        self._commit(self.git.graft(self.tip, entries), [f"{_WROTE}: {' '.join(new_ids)}"])
        if checkout:
            _bring_up_to_date(Git(checkout), writer, self.tip, list(entries))
        return Summary(texts[MESSAGE_FILE], texts[DESCRIPTION_FILE], outcome.finished)

    def _outcome(self) -> Outcome:
        """Gather what the two texts are made from, and warn of commits that no verifier has judged."""
        change = self.change
        state = self.status.state
        with files_of(change) as root:
            plan = plan_at(root / change.plan)
            if not plan or not plan.tasks:
                raise Refused(f"{change.name} has no tasks yet. Plan it with: epcv plan {change.name}")
            plan = without_forgotten(plan, state)
            reconcile(state, plan, self.status.commits)
            state.title = state.title or plan.title
            review = make_review(change, self._base(), self.status, plan, root)
        others = [remark.message for remark in review.attention if remark.kind is Kind.OTHER_COMMIT]
        if others:
            self.tell(f"The branch has commits that epcv did not make, and the description says so. {others[0]}")
        return Outcome(review, plan, self._ticket_reference())

    def count_files(self, commit: str) -> tuple[int, int]:
        """Return how many files a squash of the change touches, and how many of those are the plan's."""
        with files_of(self.change) as root:
            paths = PlanPaths.of(self.change, plan_at(root / self.change.plan), root)
        changed = [found.path for found in self.git.changes(self.fork(), commit)]
        return len(changed), sum(map(paths.holds, changed))

    def _ticket_reference(self) -> str:
        state = self.status.state
        reference = closing_reference(state.ticket, state.key)
        # On GitLab, a GitHub issue's short name would mean one of GitLab's own.
        if "#" in reference and find_repository(("gitlab",), self.git.root, self.config):
            return state.ticket
        return reference

    def _blob(self, text: str) -> str:
        return self.git("hash-object", "-w", "--stdin", stdin=text.encode(errors="replace"))

    def _text_id(self, text: str) -> str:
        """Return the id by which a wrap-up commit's trailer names this text."""
        return self._blob(text)[:12]

    def _ids_written_earlier(self) -> list[str]:
        return self.git(
            "log", f"--format=%(trailers:key={_WROTE},valueonly)", self.tip, f"^{self.fork()}", "--"
        ).split()

    def _persons_text(self, path: str, checkout: Path | None, earlier_ids: list[str], new_id: str) -> str | None:
        """Return the file's text if a person has edited it, on the branch or in its checkout."""
        committed = Document(Path(path), self.git.read(self.tip, path) or b"").text
        text = committed
        if checkout:
            if not (checkout / path).is_file():
                return None
            text = Document(Path(path), (checkout / path).read_bytes()).text
        if not earlier_ids and text == committed:
            # A file that was committed before the first wrap-up is an old tool's or a task's, and stays in the history.
            return None
        if self._text_id(text) in (*earlier_ids, new_id) or not text.strip():
            return None
        return text

    def _commit(self, tree: str, more_trailers: list[str]) -> None:
        """Commit the tree unless the tip has it, and move the branch. One that was only on a remote is created."""
        state = self.status.state
        ref = f"refs/heads/{self.change.branch}"
        expected = self.tip if self.git.commit_id(ref) else ""
        if tree != self.git.tree_id(self.tip):
            text = compose(self.config.commit.template, state, kind="chore", title=f"Wrap up {state.change}")
            message = self.committer.message(text, [*trailers(state.change), *more_trailers])
            self.tip = self.committer.commit(tree, [self.tip], message)
        self.git("update-ref", "-m", "epcv: wrap up", ref, self.tip, expected)


@contextlib.contextmanager
def wrapping_up(change: Change, config: Config, tell: Callable[[str], None]) -> Iterator[WrapUp]:
    """Take the change's run lock, check that its branch may be committed to, and yield its wrap-up."""
    check_template(config.commit.template)
    with lock.running(change.store.run_lock, change.name):
        tip = change.tip()
        if not tip:
            raise Refused(f"{change.name} has no branch yet, so nothing to finish. Run it with: epcv run {change.name}")
        reconnect_worktrees(change.git, change.name)
        checkout = change.checked_out_in()
        git = Git(checkout) if checkout else change.git
        admission.require_repository(git, to_commit=True, in_place=bool(checkout))
        for root in change.git.checkouts():
            _require_at_rest(Git(root), change)
        status = replace(read_status(change, config, holds_lock=True), running=False)
        yield WrapUp(change, config, status, tip, tell)


def _require_at_rest(checkout: Git, change: Change) -> None:
    """Refuse if a run of the change was cut off in this checkout, or its branch is being rebased there."""
    with contextlib.suppress(OSError, ValueError):
        claim = json.loads((checkout.directory / PRIVATE_FOLDER / CLAIM_FILE).read_bytes())
        if claim.get("change") == change.name:
            raise Refused(
                f"The last run of {change.name} was cut off, and the branch may hold unverified work. "
                f"Let a run tidy up first: epcv batch {change.name}"
            )
    # A rebase detaches HEAD, so the branch seems to be checked out nowhere.
    for note in checkout.directory.glob("rebase-*/head-name"):
        if note.read_text().strip() == f"refs/heads/{change.branch}":
            raise Refused(f"{change.branch} is being rebased in {checkout.root}. Finish that first.")


def _bring_up_to_date(checkout: Git, writer: Writer, tip: str, paths: list[str]) -> None:
    """Update these files and their index entries to the tip's, and nothing else in the checkout."""
    for path in paths:
        writer.write(path, checkout.checked_out(tip, path) or b"")
    checkout.unstage(paths)
