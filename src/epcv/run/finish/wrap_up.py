"""Wrapping a change up: its commit message and description, committed to its branch wherever that is."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from epcv.change import lock
from epcv.change.history import CHANGE_TRAILER
from epcv.change.reconcile import reconcile
from epcv.change.report import DESCRIPTION_FILE, MESSAGE_FILE
from epcv.change.state import State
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
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import files_of, plan_at, read_status
from epcv.run.messages import check_template, compose, trailers
from epcv.run.plan.removals import without_forgotten
from epcv.run.verification.tip import verify_at_rest
from epcv.text import one_line, some
from epcv.workspace.git.commands import Git
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.git.worktrees import reconnect_worktrees
from epcv.workspace.process.runner import Runner
from epcv.workspace.writer import Writer

__all__ = ["DESCRIPTION_FILE", "MESSAGE_FILE", "Summary", "WrapUp", "wrapping_up"]

# Names each text that epcv wrote by its blob, which tells it from a person's, after a rebase too.
_WROTE = "Epcv-Wrote"


@dataclass(frozen=True)
class Summary:
    message: str
    description: str
    finished: bool


class WrapUp:
    def __init__(self, change: Change, config: Config, status: Status, tip: str, tell: Callable[[str], None]) -> None:
        self.change, self.git, self.config, self.tell = change, change.git, config, tell
        self.status, self.tip = status, tip
        self.base_branch = _base_branch(change, status.state, config)

    @cached_property
    def committer(self) -> Committer:
        return Committer(self.git, Hooks(self.git, Runner(sandbox=self.config.sandbox), self.config.check_timeout))

    def fork(self) -> str:
        """The newest commit that the branch shares with its base: where it began, or what was merged in since."""
        refs = (f"refs/heads/{self.base_branch}", f"refs/remotes/{self.config.forge.remote}/{self.base_branch}")
        names = [*(refs if self.base_branch else ()), *filter(None, [self.status.state.base])]
        known = [commit for name in names if (commit := self.git.commit_id(name))]
        if not (fork := self.git.attempt("merge-base", self.tip, *known) if known else None):
            raise Refused(
                f"Where {self.change.branch} began is not known. Fetch its base branch in full, and name that as "
                'base = "main" under [forge] in epcv.toml.'
            )
        if fork == self.tip:
            raise Refused(f"{self.change.branch} has nothing that {self.base_branch or 'its base'} lacks.")
        return fork

    def verify(self, say: Callable[[str], None]) -> None:
        """Verify the tip, unless it is verified already."""
        self.fork()  # A branch with nothing to finish is refused before any check runs.
        self.status = verify_at_rest(self.change, self.config, say, self.tell)
        if self.change.tip() != self.tip:
            raise Stopped(f"{self.change.branch} was moved while it was being verified. Run the same command again.")

    def write(self) -> Summary:
        """Commits the two files, unless the branch has them as they should be. A person's edits to them stand."""
        outcome, git, place = self._outcome(), self.git, self.change.checked_out_in()
        texts = {
            MESSAGE_FILE: commit_message(outcome, self.config.commit.template),
            DESCRIPTION_FILE: description(outcome),
        }
        earlier = git("log", f"--format=%(trailers:key={_WROTE},valueonly)", self.tip, f"^{self.fork()}", "--").split()
        on_disk = read_files(place, [self.change.path_of(name) for name in texts]) if place else {}
        wrote, entries = [], {}
        for name, text in texts.items():
            path = (Path(self.change.folder) / name).as_posix()
            wrote.append(self._blob(text)[:12])
            if theirs := self._persons_text(path, place, earlier, wrote[-1]):
                self.tell(f"Kept your edits to {path}. To have it written afresh, delete it.")
                texts[name] = theirs
            entries[path] = ("100644", self._blob(texts[name]))
        writer = Writer(Git(place) if place else git, self.change.name, self.tell)
        for path, data in on_disk.items():
            writer.note_seen(path, data)  # It is epcv's own text, or a person's that is about to be committed.
        self._commit(git.graft(self.tip, entries), [f"{_WROTE}: {' '.join(wrote)}"])
        if place:
            _bring_up_to_date(Git(place), writer, self.tip, list(entries))
        return Summary(texts[MESSAGE_FILE], texts[DESCRIPTION_FILE], outcome.finished)

    def _outcome(self) -> Outcome:
        change, state = self.change, self.status.state
        with files_of(change) as root:
            plan = plan_at(root / change.plan)
            if not plan or not plan.tasks:
                raise Refused(f"{change.name} has no tasks yet. Plan it with: epcv plan {change.name}")
            plan = without_forgotten(plan, state)
            reconcile(state, plan, self.status.commits)
        state.title = state.title or plan.title
        reference = closing_reference(state.ticket, state.key)
        # On GitLab, a GitHub issue's short name would mean one of GitLab's own.
        if "#" in reference and find_repository(("gitlab",), self.git.root, self.config):
            reference = state.ticket
        touched = (found.path for found in self.git.changes(self.fork(), self.tip))
        own = (f"{change.folder}/", MESSAGE_FILE, DESCRIPTION_FILE)
        if unverified := self._unverified_commits(own):
            self.tell(f"No verifier has judged {some(unverified)}, which epcv did not make. The description says so.")
        return Outcome(self.status, plan, reference, [path for path in touched if not path.startswith(own)], unverified)

    def _unverified_commits(self, own: tuple[str, ...]) -> list[str]:
        """Those that epcv did not make, and that change more than the plan."""
        search = ("--no-merges", "--reverse", "--invert-grep", f"--grep=^{CHANGE_TRAILER}: ", "--format=%H %s")
        found = (line.partition(" ") for line in self.git("log", *search, f"{self.fork()}..{self.tip}").splitlines())
        return [
            f"{commit[:10]} ({one_line(subject, 80)})"
            for commit, _, subject in found
            if not (parent := self.git.commit_id(f"{commit}^"))
            or any(not change.path.startswith((*own, self.change.plan)) for change in self.git.changes(parent, commit))
        ]

    def _blob(self, text: str) -> str:
        return self.git("hash-object", "-w", "--stdin", stdin=text.encode(errors="replace"))

    def _persons_text(self, path: str, place: Path | None, earlier: list[str], latest: str) -> str | None:
        """A file that was committed before the first wrap-up is an old tool's or a task's, and stays in the history."""
        committed = found = self.git.read(self.tip, path)
        if place:
            found = (place / path).read_bytes() if (place / path).is_file() else None
        text, old = (Document(Path(path), data or b"").text for data in (found, committed))
        is_edit = (earlier or text != old) and self._blob(text)[:12] not in (*earlier, latest)
        return text if is_edit and text.strip() else None

    def _commit(self, tree: str, more_trailers: list[str]) -> None:
        git, ref, state = self.git, f"refs/heads/{self.change.branch}", self.status.state
        before = git.commit_id(ref) and self.tip
        if tree != git.tree_id(self.tip):
            text = compose(self.config.commit.template, state, kind="chore", title=f"Wrap up {state.change}")
            message = self.committer.message(text, [*trailers(state.change), *more_trailers])
            self.tip = self.committer.commit(tree, [self.tip], message)
        git("update-ref", "-m", "epcv: wrap up", ref, self.tip, before or "")


@contextlib.contextmanager
def wrapping_up(change: Change, config: Config, tell: Callable[[str], None]) -> Iterator[WrapUp]:
    """Holds the change, as a run does."""
    check_template(config.commit.template)
    with lock.running(change.store.run_lock, change.name):
        if not (tip := change.tip()):
            raise Refused(f"{change.name} has no branch yet, so nothing to finish. Run it with: epcv run {change.name}")
        reconnect_worktrees(change.git, change.name)
        place = change.checked_out_in()
        admission.require_repository(Git(place) if place else change.git, to_commit=True, in_place=bool(place))
        for root in change.git.checkouts():
            _require_at_rest(Git(root), change)
        yield WrapUp(change, config, replace(read_status(change, config), running=False), tip, tell)


def _require_at_rest(checkout: Git, change: Change) -> None:
    with contextlib.suppress(OSError, ValueError):
        if json.loads((checkout.directory / "epcv/.checkout" / CLAIM_FILE).read_bytes()).get("change") == change.name:
            raise Refused(
                f"The last run of {change.name} was cut off, and the branch may hold unverified work. "
                f"Let a run tidy up first: epcv batch {change.name}"
            )
    # A rebase detaches HEAD, so the branch seems to be checked out nowhere.
    for note in checkout.directory.glob("rebase-*/head-name"):
        if note.read_text().strip() == f"refs/heads/{change.branch}":
            raise Refused(f"{change.branch} is being rebased in {checkout.root}. Finish that first.")


def _base_branch(change: Change, state: State, config: Config) -> str | None:
    """`--base` may have named a remote's branch, a tag or a commit."""
    name = (state.base_branch or "").removeprefix("refs/heads/").removeprefix("refs/remotes/")
    name = name.removeprefix(f"{config.forge.remote}/")
    refs = (f"refs/heads/{name}", f"refs/remotes/{config.forge.remote}/{name}")
    is_branch = name != "HEAD" and any(change.git.attempt("show-ref", "--verify", ref) for ref in refs)
    found = config.forge.base or (name if is_branch else None)
    return None if found == change.branch else found


def _bring_up_to_date(checkout: Git, writer: Writer, tip: str, paths: list[str]) -> None:
    """These files and their index entries, and nothing else in the checkout."""
    for path in paths:
        writer.write(path, checkout.checked_out(tip, path) or b"")
    checkout.unstage(paths)
