"""A change as one commit on a branch of its own. The task history and every checkout stay as they are."""

from epcv.errors import Refused
from epcv.run.finish.wrap_up import WrapUp
from epcv.run.lookup.locate import Change
from epcv.workspace.writer import Writer


def squash_branch(change: str) -> str:
    """Return the name of the branch that holds the change's squash."""
    return f"epcv/squashed/{change}"


class Squash:
    """A change's squashed branch. Creating this refuses if squashing again would undo someone's work.

    Until it is pushed the commit is replaced. After that it is added to, so that no push needs force.
    """

    def __init__(self, work: WrapUp) -> None:
        self._work = work
        self._git = work.git
        self._change = work.change
        self.branch = squash_branch(work.change.name)
        self._ref = f"refs/heads/{self.branch}"
        self._local = self._git.commit_id(self._ref)
        self._made_ref = _made_ref(work.change)
        self._made = self._git.commit_id(self._made_ref)
        remote_branch = f"{work.config.forge.remote}/{self.branch}"
        copies = self._git.refs(f"refs/remotes/*/{self.branch}")
        self._pushed = copies.get(f"refs/remotes/{remote_branch}") or next(iter(copies.values()), None)
        self._require_nothing_new(self.branch, self._local)
        self._require_nothing_new(remote_branch, self._pushed)

    def make(self, message: str, with_folder: bool | None) -> str:
        """Bring the squashed branch up to date, and return its tip.

        If `with_folder` is None, the squash has the change folder unless it was left out the last time.
        """
        fork = self._work.fork()
        tree = self._tree(fork, with_folder)
        if tree == self._git.tree_id(fork):
            raise Refused(f"There is nothing to squash: outside its folder, {self._change.branch} changes no file.")
        parents = [self._pushed or fork]
        if self._pushed and not self._git.is_ancestor(fork, self._pushed):
            parents.append(fork)
        if self._local and self._is_up_to_date(self._local, tree, parents, message):
            return self._local
        self._require_not_checked_out()
        commit = self._commit(tree, parents, message)
        self._move_branch(commit)
        return commit

    def _tree(self, fork: str, with_folder: bool | None) -> str:
        """Return the tip's tree. Without the change folder, that folder is as it was at the fork."""
        folder = self._change.folder
        at_fork = self._folder_entry(fork)
        if with_folder is None:
            last = self._local or self._pushed
            with_folder = not last or folder == "." or self._folder_entry(last) != at_fork
        if with_folder:
            return self._git.tree_id(self._work.tip)
        if folder == ".":
            raise Refused(f"The plan of {self._change.name} is at the repository's root, which cannot be left out.")
        return self._git.graft(self._work.tip, {folder: at_fork})

    def _folder_entry(self, commit: str) -> tuple[str, str] | None:
        folder = self._change.folder
        return self._git.entries(commit, "--", folder).get(folder)

    def _is_up_to_date(self, commit: str, tree: str, parents: list[str], message: str) -> bool:
        """Return whether this commit can stay as the squash. Its message stands if a person reworded or pushed it."""
        found_tree, found_parents, found_message = self._git("log", "-1", "--format=%T%n%P%n%B", commit).split("\n", 2)
        if found_tree != tree:
            return False
        if commit == self._pushed:
            return parents == [commit]
        if found_parents.split() != parents:
            return False
        is_reworded = commit != self._made
        return is_reworded or message.strip() in found_message

    def _require_not_checked_out(self) -> None:
        for path, branch in self._git.checkouts().items():
            if branch == self.branch:
                raise Refused(
                    f"{self.branch} is out of date, but checked out in {path}. Switch to another branch there."
                )

    def _commit(self, tree: str, parents: list[str], message: str) -> str:
        """Return a commit of this tree: the pushed one if that has it, or else a new one."""
        if parents == [self._pushed] and self._pushed and self._git.tree_id(self._pushed) == tree:
            return self._pushed
        committer = self._work.committer
        commit = committer.commit(tree, parents, committer.message(message))
        if self._pushed:
            self._work.tell(f"{self.branch} has been pushed, so what is new since is a further commit on it.")
        return commit

    def _move_branch(self, commit: str) -> None:
        """Point the branch at the commit. A tip that this drops is saved, and named if a person made it."""
        self._git.point(self._made_ref, commit)
        if not self._local or self._git.is_ancestor(self._local, commit):
            self._git("update-ref", "-m", "epcv: squash", self._ref, commit, self._local or "")
            return
        is_ours = self._local == self._made
        writer = Writer(self._git, self._change.name, _say_nothing if is_ours else self._work.tell)
        writer.move_ref(self._ref, commit, found=self._local, why="it is squashed afresh")

    def _require_nothing_new(self, name: str, commit: str | None) -> None:
        if commit and not holds_nothing_new(self._change, commit, self._work.tip, self._work.fork()):
            raise Refused(
                f"{name} has work that {self._change.branch} lacks, which squashing again would undo. "
                f"Bring it over first: git switch {self._change.branch} && git merge {name}"
            )


def holds_nothing_new(change: Change, commit: str, tip: str, fork: str) -> bool:
    """Return whether the code of a commit on the squashed branch is, or once was, that of the change's branch."""
    git = change.git
    if git.is_ancestor(commit, tip):
        return True
    sources = []
    made = git.commit_id(_made_ref(change))
    if made:
        if git.is_ancestor(commit, made):
            return True
        sources.append(made)
    sources += git("rev-list", "--first-parent", tip, f"^{fork}").split()
    return any(_same_code(change, source, commit) for source in sources)


def last_squash(change: Change, head: str, tip: str, fork: str) -> str | None:
    """Return the newest commit, up to `head` on the squashed branch, that epcv made or that the change's branch has."""
    git = change.git
    commits = git("rev-list", "--first-parent", head, f"^{fork}", "--").split()
    made = git.commit_id(_made_ref(change))
    for commit in commits:
        if git.is_ancestor(commit, tip) or (made and git.is_ancestor(commit, made)):
            return commit
    # Another clone made them, so they can only be known by their code.
    return next((commit for commit in commits if holds_nothing_new(change, commit, tip, fork)), None)


def _made_ref(change: Change) -> str:
    """Return the ref of the last squash that epcv made, which tells that from a person's commit."""
    return f"refs/epcv/{change.name}/squashed"


def _same_code(change: Change, one: str, other: str) -> bool:
    """Return whether two commits differ only inside the change folder."""
    inside = f"{change.folder}/"
    return all(found.path.startswith(inside) for found in change.git.changes(one, other))


def _say_nothing(text: str) -> None:
    """Drop a message that would only be noise."""
