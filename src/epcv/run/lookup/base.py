"""The branch that a change is to be merged into, and how the change stands to it."""

from dataclasses import dataclass

from epcv.change.state import MergeSource, State
from epcv.config.model import Config
from epcv.run.lookup.locate import Change
from epcv.workspace.git.commands import Git
from epcv.workspace.git.merging import merge_trees


@dataclass(frozen=True)
class Base:
    """A change's base branch, as this repository last saw it."""

    git: Git
    branch: str | None
    """None for a change that began at a commit or a tag."""
    local: str | None
    remote: str | None
    """The tips of that branch here and on the remote, where it has them."""
    start: str | None
    """The commit at which the change began."""

    @property
    def tip(self) -> str | None:
        """The newer of the two tips. If they have diverged it is the remote's, which a pull request is merged into."""
        if self.local and self.remote and self.git.is_ancestor(self.remote, self.local):
            return self.local
        return self.remote or self.local

    def as_source(self, remote: str) -> MergeSource | None:
        """Return the tip as something to merge, or None if it is not known."""
        tip = self.tip
        if not tip or not self.branch:
            return None
        name = self.branch if tip == self.local else f"{remote}/{self.branch}"
        return MergeSource(commit=tip, name=name, is_base=True)

    def fork(self, commit: str) -> str | None:
        """Return the newest commit that `commit` shares with the base: where it began, or a later merge from it."""
        known = [found for found in (self.local, self.remote, self.start) if found]
        if not known:
            return None
        return self.git.attempt("merge-base", commit, *known)

    def commits_behind(self, commit: str) -> int:
        """Count the base's commits that `commit` lacks."""
        tip = self.tip
        if not tip:
            return 0
        return int(self.git("rev-list", "--count", tip, f"^{commit}", "--"))

    def conflicts_with(self, commit: str) -> list[str]:
        """Return the files that would be in conflict if `commit` were merged into the base. No checkout is touched."""
        tip = self.tip
        shared = tip and self.git.attempt("merge-base", commit, tip)
        if not tip or not shared or shared in (tip, commit):
            return []
        trees = [self.git.tree_id(side) for side in (shared, tip, commit)]
        return merge_trees(self.git, *trees).conflicts


def find_base(change: Change, state: State, config: Config, branch: str | None = None) -> Base:
    """Return the base: `branch`, or the one in epcv.toml, or else the one that the change began on."""
    git = change.git
    remote = config.forge.remote
    branch = branch or config.forge.base or branch_named(git, state.base_branch or "", remote)
    start = git.commit_id(state.base) if state.base else None
    if not branch or branch == change.branch:
        return Base(git, None, None, None, start)
    local_tip = git.commit_id(f"refs/heads/{branch}")
    remote_tip = git.commit_id(f"refs/remotes/{remote}/{branch}")
    return Base(git, branch, local_tip, remote_tip, start)


def branch_named(git: Git, base: str, remote: str) -> str | None:
    """Return the branch that `--base` named, perhaps as a remote's. Return None for a tag or a commit."""
    name = base.removeprefix("refs/heads/").removeprefix("refs/remotes/").removeprefix(f"{remote}/")
    if name == "HEAD":
        return None
    for ref in (f"refs/heads/{name}", f"refs/remotes/{remote}/{name}"):
        if git.attempt("show-ref", "--verify", ref):
            return name
    return None
