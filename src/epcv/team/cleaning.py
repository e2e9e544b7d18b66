"""`epcv clean` as a whole: each merged change's remains here, its flow runs, and its refs on the remote."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from epcv.config.model import Config
from epcv.errors import EpcvError, Refused
from epcv.run.finish.cleaning import Cleaning, Item, branches_of, is_ref_of, refs_of
from epcv.run.finish.merged import Merged
from epcv.run.lookup.locate import Change, all_changes
from epcv.server.api import Api
from epcv.team.naming import Place
from epcv.team.pool import TAG, Found, change_tag, has_ended
from epcv.team.remote import Remote
from epcv.text import counted
from epcv.workspace.git.commands import Git

Tell = Callable[[str], None]


@dataclass(frozen=True)
class CleanOptions:
    """The flags of `epcv clean`."""

    dry_run: bool = False
    force: bool = False
    remote: bool = False
    base: str | None = None


class Cleaner:
    """Cleans a repository's merged changes, and says what it does. Without an `api`, flow runs stay."""

    def __init__(self, git: Git, config: Config, options: CleanOptions, api: Api | None, say: Tell) -> None:
        self._git = git
        self._config = config
        self._options = options
        self._api = api
        self._say = say
        self._place = Place.of(git, config)
        self._remote = Remote(git, config.forge.remote, ask=True)
        self._require_base()
        self._remote_refs = self._read_remote()
        self._runs = self._read_runs()
        self._has_found_any = False
        self._has_kept_work = False

    def clean(self, only: Change | None = None) -> bool:
        """Clean one change, or all. Return False if an error kept any from being cleaned."""
        succeeded = True
        for change in [only] if only else all_changes(self._git):
            try:
                self._clean_change(change, is_named=only is not None)
            except (EpcvError, OSError) as error:
                self._say(f"{change.name} could not be cleaned: {error}")
                succeeded = False
        if self._has_kept_work:
            self._say("To remove what is kept too: epcv clean CHANGE --force")
        if succeeded and not self._has_found_any:
            self._say("No merged change has left anything to remove.")
        return succeeded

    def _require_base(self) -> None:
        base = self._options.base
        if not base:
            return
        if base.startswith("epcv/"):
            raise Refused(f"{base} is a change's own branch. Give --base the branch that changes are merged into.")
        refs = (f"refs/heads/{base}", self._remote.copy_of(base))
        if not any(map(self._git.commit_id, refs)):
            raise Refused(f"There is no branch called {base}, here or on {self._remote.name}. Correct --base.")

    def _read_remote(self) -> dict[str, str]:
        if not self._options.remote:
            return {}
        if not self._place.remote:
            raise Refused(f"This repository has no remote called {self._remote.name}. Leave --remote out.")
        return self._remote.list_refs("refs/heads/epcv/*", "refs/epcv/*")

    def _read_runs(self) -> list[Found]:
        """Return epcv's flow runs on the server, without their subflows."""
        if not self._api:
            return []
        criteria = {"tags": {"all_": [TAG]}, "parent_task_run_id": {"is_null_": True}}
        return self._api.read_all("flow_runs", {"flow_runs": criteria, "sort": "ID_DESC"})

    def _clean_change(self, change: Change, *, is_named: bool) -> None:
        tagged = [run for run in self._runs if change_tag(change.name) in run["tags"]]
        if not (change.store.folder.exists() or refs_of(change) or tagged or self._options.remote):
            return
        cleaning = Cleaning(change, self._config, self._options.base)
        if not cleaning.merged.is_merged:
            if is_named:
                self._say(f"{change.name} is not merged into {cleaning.base.branch}, and is left alone.")
                self._has_found_any = True
            return
        runs = [run for run in tagged if self._is_ours(run, cleaning)]
        on_remote = self._remote_items(cleaning)
        if not (change.store.folder.exists() or cleaning.items or runs or on_remote):
            return
        self._has_found_any = True
        heading = f"{change.name} is merged into {cleaning.base.branch}"
        if reason := self._reason_to_leave(cleaning, runs, is_named):
            self._say(f"{heading}, but is left alone: {reason}")
            return
        self._say(f"{heading}.")
        self._list(cleaning, runs, on_remote)
        if not self._options.dry_run:
            cleaning.remove(force=self._options.force, first=lambda: self._remove_elsewhere(runs, on_remote))

    def _is_ours(self, run: Found, cleaning: Cleaning) -> bool:
        """Return whether a run is this repository's. Another one on the server may have a change of the same name."""
        if run["id"] == cleaning.state.flow_run_id:
            return True
        named = [run["labels"].get("epcv.repository"), run["parameters"].get("repository")]
        return any(self._place.is_meant_by(name) for name in named if name)

    def _reason_to_leave(self, cleaning: Cleaning, runs: list[Found], is_named: bool) -> str | None:
        name = cleaning.change.name
        if reason := cleaning.in_use():
            return f"{reason}."
        if not all(map(has_ended, runs)):
            return f"one of its flow runs has not ended. End it with: epcv stop {name}"
        if not cleaning.is_finished and not (is_named and self._options.force):
            return f"it has work left to do. To give that up: epcv clean {name} --force"
        return None

    def _remote_items(self, cleaning: Cleaning) -> list[Item]:
        """Return the change's refs on the remote, and this clone's copies of branches that are gone there."""
        if not self._options.remote:
            return []
        change = cleaning.change
        refs = {ref: commit for ref, commit in self._remote_refs.items() if is_ref_of(change.name, ref)}
        for branch in branches_of(change.name):
            copy = self._remote.copy_of(branch)
            if f"refs/heads/{branch}" not in refs and (commit := self._git.commit_id(copy)):
                refs[copy] = commit
        if not refs:
            return []
        # A merge that has not been pushed does not count there.
        base = cleaning.base
        there = Merged(change, cleaning.state, [base.remote]) if base.remote else None
        if not there or not there.is_merged:
            raise Refused(f"It is not merged into {self._remote.name}/{base.branch}. Push, or leave --remote out.")
        for ref, commit in refs.items():
            if not self._git.commit_id(commit):
                raise Refused(f"{ref} has commits that this clone lacks. First: git fetch {self._remote.name} {ref}")
        return [cleaning.judge(ref, commit, there) for ref, commit in refs.items()]

    def _list(self, cleaning: Cleaning, runs: list[Found], on_remote: list[Item]) -> None:
        remove = "Would remove" if self._options.dry_run else "Removing"
        force = self._options.force
        items = list(cleaning.items)
        for item in on_remote:
            if item.name in self._remote_refs:
                item = replace(item, name=f"{item.name} on {self._remote.name}")
            items.append(item)
        for item in items:
            if not item.unmerged:
                self._say(f"  {remove} {item}")
        if cleaning.change.store.exists() and (force or not any(item.unmerged for item in cleaning.items)):
            self._say(f"  {remove} its state and transcripts")
        if runs:
            self._say(f"  {remove} {counted(len(runs), 'flow run')} from Prefect")
        for item in items:
            if item.unmerged:
                self._say(f"  {remove if force else 'Keeping'} unmerged work in {item}")
                self._has_kept_work |= not force
        if not self._options.remote and self._git.commit_id(self._remote.copy_of(cleaning.change.branch)):
            self._say(f"  Its refs on {self._remote.name} stay. To remove those too, add --remote.")

    def _remove_elsewhere(self, runs: list[Found], on_remote: list[Item]) -> None:
        going = {item.name: item.commit for item in on_remote if self._options.force or not item.unmerged}
        self._remote.delete_refs({ref: commit for ref, commit in going.items() if ref in self._remote_refs})
        for ref, commit in going.items():
            if ref not in self._remote_refs:
                self._git("update-ref", "-d", ref, commit)
        if self._api:
            for run in runs:
                _delete_run(self._api, run["id"])


def _delete_run(api: Api, flow_run_id: str) -> None:
    """Delete a flow run with its subflows and artifacts, which Prefect would leave."""
    this_run = {"any_": [flow_run_id]}
    for subflow in api.read_all("flow_runs", {"flow_runs": {"parent_flow_run_id": this_run}}):
        _delete_run(api, subflow["id"])
    for artifact in api.read_all("artifacts", {"artifacts": {"flow_run_id": this_run}}):
        api.request("DELETE", f"/artifacts/{artifact['id']}")
    api.request("DELETE", f"/flow_runs/{flow_run_id}")
