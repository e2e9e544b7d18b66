"""A pool's change as seen from any clone: fetching it, answering its gate and stopping it."""

import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from epcv.errors import EpcvError, Refused
from epcv.workspace.git.commands import Git

if TYPE_CHECKING:
    from epcv.change.state import Answer, Gate
    from epcv.change.status import Status
    from epcv.config.model import Config
    from epcv.run.lookup.locate import Change
    from epcv.server.api import Api

Tell = Callable[[str], None]
_TIME_TO_SUSPEND = 60


def note_team(git: Git) -> None:
    """From now on this clone fetches before it looks."""
    _marker(git).parent.mkdir(exist_ok=True)
    _marker(git).touch()


def _marker(git: Git) -> Path:
    return git.common_directory / "epcv" / ".team"


def _is_in_a_team(git: Git) -> bool:
    """Without loading the settings, which `status` does not need."""
    with contextlib.suppress(OSError):
        if re.search(rb"""(?im)^\s*\[?\s*["']?team["']?\s*[\].=]""", (git.root / "epcv.toml").read_bytes()):
            return True
    return _marker(git).exists()


def catch_up(cwd: Path, warn: Tell) -> None:
    """Fetch the changes' branches and kept work. A local branch is only ever moved forward, and no file is touched."""
    if not (git := Git.find(cwd)) or not _is_in_a_team(git):
        return
    from epcv.change import lock
    from epcv.run.steering import config_or_defaults
    from epcv.team.remote import Remote

    try:
        remote = Remote(git, config_or_defaults(git.root).forge.remote)
        if not git.setting(f"remote.{remote.name}.url"):
            return
        remote.fetch_changes()
    except EpcvError as error:
        warn(f"What workers have pushed could not be fetched, so this may be out of date. {error}")
        return
    copies = git.refs(remote.copy_of("epcv"))
    for ref, local in git.refs("refs/heads/epcv").items():
        branch = ref.removeprefix("refs/heads/")
        theirs = copies.get(remote.copy_of(branch), local)
        if theirs == local or git.is_ancestor(theirs, local):
            continue
        if not git.is_ancestor(local, theirs):
            warn(f"Your {branch} and {remote.name}'s have diverged. To use theirs: git branch -m {branch} ANOTHER-NAME")
        elif branch in git.checkouts().values():
            warn(
                f"Your checkout of {branch} is behind. Bring it up to date: git merge --ff-only {remote.name}/{branch}"
            )
        elif lock.holder(git.common_directory / branch / "run.lock") is None:
            git.attempt("update-ref", "-m", "epcv: fetch", ref, theirs, local)


def answer_through_prefect(api: "Api", change: "Change", gate: "Gate", answer: "Answer") -> bool:
    """Resume the suspended run with this answer. False if that run has ended with no answer."""
    from epcv.team.pool import has_ended

    values = {"decision": answer.decision, "note": answer.note, "name": answer.by, "digest": answer.digest}
    values |= {f"answer_{number}": text for number, text in enumerate(answer.answers, 1)}
    values |= {"complexity": answer.complexity} if answer.complexity else {}
    # The gate is pushed a moment before its run is suspended.
    deadline = time.monotonic() + _TIME_TO_SUSPEND
    while True:
        if not (run := api.flow_run(gate.flow_run_id)):
            raise unknown_run(change.name, f"Prefect at {api.connection.name} does not know it")
        if (given := api.gate_input(run["id"], gate.key)) is not None:
            by = given.get("name") or "somebody"
            raise Refused(f"The {gate.kind} gate of {change.name} has been answered by {by}: {given.get('decision')}.")
        if has_ended(run):
            return False
        if run["state"]["state_details"].get("pause_key") == gate.key and api.resume(run["id"], values):
            return True
        if time.monotonic() > deadline:
            raise Refused(
                f"The run is {run['state_name'].lower()}, and takes no answer: {api.connection.run_url(run['id'])}"
            )
        time.sleep(0.5)


def unknown_run(change: str, why: str) -> Refused:
    return Refused(
        f"{change} waits in a worker's run, and {why}. Set PREFECT_API_URL to your team's server. "
        f"If that run is gone, open the gate anew with: epcv run {change} --detach"
    )


def cancel(api: "Api", flow_run_id: str, by: str) -> None:
    """A run with a process is asked to stop, and pushes its work first."""
    run, message = api.flow_run(flow_run_id), f"Stopped by {by}."
    if run and run["state_type"] in ("RUNNING", "PENDING"):
        state = {"type": "CANCELLING", "name": "Cancelling", "message": message}
        api.request("POST", f"/flow_runs/{flow_run_id}/set_state", {"state": state})
    elif run and run["state_type"] != "CANCELLING":
        api.end_run(flow_run_id, "CANCELLED", message)


def is_as_pushed(change: "Change", config: "Config") -> bool:
    """Whether this clone has the change's files as a worker will find them."""
    git, home = change.git, change.checked_out_in()
    pushed = git.commit_id(f"refs/remotes/{config.forge.remote}/{change.branch}") or change.tip()
    return pushed == change.tip() and not (
        home and Git(home)("status", "--porcelain", "--", change.folder, change.plan)
    )


def confirmed(status: "Status") -> "Status":
    """A worker that died, or could not push, has left its word that it is running. Prefect may know better."""
    if not status.state.on_worker:
        return status
    from epcv.server.api import FINAL, Api
    from epcv.server.connection import find

    with contextlib.suppress(EpcvError):
        if connection := find():
            with Api(connection, timeout=5) as api:
                run = api.flow_run(status.state.flow_run_id)
            if run and run["state_type"] in FINAL:
                stopped = run["state"]["message"] or run["state_name"]
                return replace(status, running=False, state=status.state.model_copy(update={"stopped": stopped}))
    return status
