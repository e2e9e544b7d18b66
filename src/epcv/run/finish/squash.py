"""A change as one commit on a branch of its own. The task history and every checkout stay as they are."""

from epcv.errors import Refused
from epcv.run.finish.wrap_up import WrapUp
from epcv.workspace.writer import Writer


def squash_branch(change: str) -> str:
    return f"epcv/squashed/{change}"


class Squash:
    """Until it is pushed the commit is replaced. After that it is added to, so that no push needs force."""

    def __init__(self, work: WrapUp) -> None:
        self._work, self._git, self._change = work, work.git, work.change
        self.branch = squash_branch(work.change.name)
        self._ref, self._record = f"refs/heads/{self.branch}", f"refs/epcv/{work.change.name}/squashed"
        self._local, self._made = self._git.commit_id(self._ref), self._git.commit_id(self._record)
        copies = self._git.refs(f"refs/remotes/*/{self.branch}")
        own = f"refs/remotes/{work.config.forge.remote}/{self.branch}"
        self._pushed = copies.get(own) or next(iter(copies.values()), None)
        for name, commit in ((self.branch, self._local), (own.removeprefix("refs/remotes/"), self._pushed)):
            if commit and not self._holds_nothing_new(commit):
                raise Refused(
                    f"{name} has work that {self._change.branch} lacks, which squashing again would undo. "
                    f"Bring it over first: git switch {self._change.branch} && git merge {name}"
                )

    def make(self, message: str, with_folder: bool | None) -> str:
        """Returns the branch's tip. Unless told, it has the change folder if it had it the last time."""
        git, work, fork = self._git, self._work, self._work.fork()
        tree = self._tree(fork, with_folder)
        if tree == git.tree_id(fork):
            raise Refused(f"There is nothing to squash: outside its folder, {self._change.branch} changes no file.")
        parents = [self._pushed or fork]
        if self._pushed and not git.is_ancestor(fork, self._pushed):
            parents.append(fork)
        if self._local and self._will_do(self._local, tree, parents, message):
            return self._local
        if place := next((path for path, branch in git.checkouts().items() if branch == self.branch), None):
            raise Refused(f"{self.branch} is out of date, but checked out in {place}. Switch to another branch there.")
        if self._pushed and git.tree_id(self._pushed) == tree:
            commit = self._pushed
        else:
            commit = work.committer.commit(tree, parents, work.committer.message(message))
            if self._pushed:
                work.tell(f"{self.branch} has been pushed, so what is new since is a further commit on it.")
        has_persons_work = self._local not in (None, self._made)
        git.point(self._record, commit)
        if self._local and not git.is_ancestor(self._local, commit):
            writer = Writer(git, self._change.name, work.tell if has_persons_work else lambda _: None)
            writer.move_ref(self._ref, commit, found=self._local, why="it is squashed afresh")
        else:
            git("update-ref", "-m", "epcv: squash", self._ref, commit, self._local or "")
        return commit

    def _will_do(self, commit: str, tree: str, parents: list[str], message: str) -> bool:
        found_tree, found_parents, found_message = self._git("log", "-1", "--format=%T%n%P%n%B", commit).split("\n", 2)
        reworded = commit != self._made
        in_place = commit == self._pushed or found_parents.split() == parents
        return (
            found_tree == tree and in_place and (commit == self._pushed or reworded or message.strip() in found_message)
        )

    def _tree(self, fork: str, with_folder: bool | None) -> str:
        git, folder, last = self._git, self._change.folder, self._local or self._pushed
        at_fork = git.entries(fork, "--", folder).get(folder)
        if with_folder is None:
            with_folder = not last or folder == "." or git.entries(last, "--", folder).get(folder) != at_fork
        if with_folder:
            return git.tree_id(self._work.tip)
        if folder == ".":
            raise Refused(f"The plan of {self._change.name} is at the repository's root, which cannot be left out.")
        return git.graft(self._work.tip, {folder: at_fork})

    def _holds_nothing_new(self, commit: str) -> bool:
        """Whether its code is, or once was, that of the change's branch."""
        git, tip, made = self._git, self._work.tip, [self._made] if self._made else []
        if any(git.is_ancestor(commit, newer) for newer in (tip, *made)):
            return True
        sources = [*made, *git("rev-list", "--first-parent", tip, f"^{self._work.fork()}").split()]
        inside = f"{self._change.folder}/"
        return any(all(found.path.startswith(inside) for found in git.changes(source, commit)) for source in sources)
