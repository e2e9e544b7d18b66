"""A pool's change as seen from any clone: fetching it, answering its gate and stopping it.

Every command imports this module, so what only a team needs is imported where it is used.
"""

import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epcv.errors import EpcvError, Refused
from epcv.workspace.git.commands import Git

if TYPE_CHECKING:
    from epcv.change.state import Answer, Gate
    from epcv.change.status import Status
    from epcv.config.model import Config
    from epcv.run.lookup.locate import Change
    from epcv.server.api import Api
    from epcv.team.remote import Remote

Tell = Callable[[str], None]
_SECONDS_TO_SUSPEND = 60
_TEAM_TABLE = re.compile(rb"""(?im)^\s*\[?\s*["']?team["']?\s*[\].=]""")


def note_team(git: Git) -> None:
    """Mark the clone as a team's, so that commands fetch before they read a change."""
    marker = _marker(git)
    marker.parent.mkdir(exist_ok=True)
    marker.touch()


def catch_up(cwd: Path, warn: Tell) -> None:
    """Fetch the changes' branches and kept work. A local branch is only ever moved forward, and no file is touched."""
    git = Git.find(cwd)
    if not git or not _is_in_a_team(git):
        return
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
    _fast_forward_branches(git, remote, warn)


def answer_through_prefect(api: "Api", change: "Change", gate: "Gate", answer: "Answer") -> bool:
    """Resume the suspended run with this answer. Return False if that run has ended with no answer."""
    from epcv.team.pool import has_ended

    # The gate is pushed a moment before its run is suspended.
    deadline = time.monotonic() + _SECONDS_TO_SUSPEND
    while True:
        run = api.flow_run(gate.flow_run_id)
        if not run:
            raise unknown_run(change.name, f"Prefect at {api.connection.name} does not know it")
        given = api.gate_input(run["id"], gate.key)
        if given is not None:
            by = given.get("name") or "somebody"
            raise Refused(f"The {gate.kind} gate of {change.name} has been answered by {by}: {given.get('decision')}.")
        if has_ended(run):
            return False
        is_at_gate = run["state"]["state_details"].get("pause_key") == gate.key
        if is_at_gate and api.resume(run["id"], _form_values(answer)):
            return True
        if time.monotonic() > deadline:
            url = api.connection.run_url(run["id"])
            raise Refused(f"The run is {run['state_name'].lower()}, and takes no answer: {url}")
        time.sleep(0.5)


def unknown_run(change: str, why: str) -> Refused:
    """Return the error for a gate whose flow run cannot be found."""
    return Refused(
        f"{change} waits in a worker's run, and {why}. Set PREFECT_API_URL to your team's server. "
        f"If that run is gone, open the gate anew with: epcv run {change} --detach"
    )


def cancel(api: "Api", flow_run_id: str, by: str) -> None:
    """Cancel a flow run. One that has a process is only asked to stop, so that it pushes its work first."""
    run = api.flow_run(flow_run_id)
    if not run or run["state_type"] == "CANCELLING":
        return
    message = f"Stopped by {by}."
    if run["state_type"] in ("RUNNING", "PENDING"):
        state = {"type": "CANCELLING", "name": "Cancelling", "message": message}
        api.request("POST", f"/flow_runs/{flow_run_id}/set_state", {"state": state})
    else:
        api.end_run(flow_run_id, "CANCELLED", message)


def is_as_pushed(change: "Change", config: "Config") -> bool:
    """Return whether this clone has the change's files as a worker will find them."""
    pushed = change.git.commit_id(f"refs/remotes/{config.forge.remote}/{change.branch}")
    if pushed and pushed != change.tip():
        return False
    checkout = change.checked_out_in()
    if not checkout:
        return True
    return not Git(checkout)("status", "--porcelain", "--", change.folder, change.plan)


def confirmed(status: "Status") -> "Status":
    """Return the status, corrected if Prefect knows that the worker's run has ended.

    A worker that died, or could not push, leaves a state that says it is still running.
    """
    if not status.state.on_worker:
        return status
    run = _ended_run(status.state.flow_run_id)
    if not run:
        return status
    stopped = run["state"]["message"] or run["state_name"]
    return replace(status, running=False, state=status.state.model_copy(update={"stopped": stopped}))


def _marker(git: Git) -> Path:
    return git.common_directory / "epcv" / ".team"


def _is_in_a_team(git: Git) -> bool:
    """Return whether epcv.toml has [team] or the clone is marked. `status` needs no settings, so none are loaded."""
    with contextlib.suppress(OSError):
        if _TEAM_TABLE.search((git.root / "epcv.toml").read_bytes()):
            return True
    return _marker(git).exists()


def _fast_forward_branches(git: Git, remote: "Remote", warn: Tell) -> None:
    """Move each change's local branch up to the remote's. Warn about those that a person must move."""
    from epcv.change import lock

    fetched = git.refs(remote.copy_of("epcv"))
    for ref, local in git.refs("refs/heads/epcv").items():
        branch = ref.removeprefix("refs/heads/")
        theirs = fetched.get(remote.copy_of(branch), local)
        if theirs == local or git.is_ancestor(theirs, local):
            continue
        if not git.is_ancestor(local, theirs):
            warn(f"Your {branch} and {remote.name}'s have diverged. To use theirs: git branch -m {branch} ANOTHER-NAME")
        elif branch in git.checkouts().values():
            command = f"git merge --ff-only {remote.name}/{branch}"
            warn(f"Your checkout of {branch} is behind. Bring it up to date: {command}")
        elif lock.holder(git.common_directory / branch / "run.lock") is None:
            git.attempt("update-ref", "-m", "epcv: fetch", ref, theirs, local)


def _form_values(answer: "Answer") -> dict[str, str]:
    """Return the answer as the gate's form in the UI would send it, with the digest of what was approved."""
    values = {"decision": answer.decision, "note": answer.note, "name": answer.by, "digest": answer.digest}
    for number, text in enumerate(answer.answers, 1):
        values[f"answer_{number}"] = text
    if answer.complexity:
        values["complexity"] = answer.complexity
    return values


def _ended_run(flow_run_id: str | None) -> dict[str, Any] | None:
    """Return the flow run if a server can be asked, and says that it has ended."""
    from epcv.server.api import FINAL, Api
    from epcv.server.connection import find

    try:
        connection = find()
        if not connection:
            return None
        with Api(connection, timeout=5) as api:
            run = api.flow_run(flow_run_id)
    except EpcvError:
        return None
    if run and run["state_type"] in FINAL:
        return run
    return None
