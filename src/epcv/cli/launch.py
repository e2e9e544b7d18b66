"""From a command to a flow run. Whatever can be refused without Prefect is refused before it is started."""

import contextlib
import json
import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NoReturn

import typer

from epcv.change import lock
from epcv.change.report import summary_report, tip_verdict
from epcv.change.schedule import is_finished
from epcv.change.status import Status
from epcv.change.ticket import parse_ticket
from epcv.cli import submit
from epcv.cli.choosing import choose_change
from epcv.cli.loading import loading
from epcv.cli.output import say, show_markdown, warn
from epcv.cli.screen import display_for_terminal
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Exit, Refused, explain
from epcv.flows.local_host import LocalHost
from epcv.run import steering
from epcv.run.context import Run
from epcv.run.lookup.locate import Change, change_named, find_change
from epcv.run.lookup.request import Request, change_for, existing_change, read_request
from epcv.run.lookup.status import read_status
from epcv.run.options import Options
from epcv.run.plan.divergence import divergence
from epcv.run.result import RunResult, result_of_coding
from epcv.run.startup import open_run
from epcv.run.verification.tip import verify_at_rest
from epcv.server.connection import activate, connect
from epcv.workspace.git.commands import Git

__all__ = ["Launch", "Options", "deadline", "resume_change"]
_REMEMBERED = ("mode", "yes", "hitl", "jobs", "worktree", "allow_red")


@dataclass
class Launch:
    options: Options
    local: bool = False
    verbose: bool = False
    detach: bool = False
    _connected: bool = False

    def change(self, text: str) -> None:
        change = find_change(text, Path.cwd())
        self.start(change, configuration(change.git.root))

    def request(self, text: str, key: str, *, ralph: bool = False) -> None:
        cwd = Path.cwd()
        if change := existing_change(text, cwd):
            self.start(change, configuration(change.git.root))
            return
        git = Git.require(cwd)
        config = configuration(git.root)
        if not (ref := parse_ticket(text, git.root, config)):
            request = Request(read_request(text, cwd), key, ralph=ralph)
        elif change := change_named(key or ref.key, git):
            self.start(change, config)
            return
        else:
            self._connect()
            from epcv.tasks.ticket import fetch_ticket

            ticket = fetch_ticket(ref, git.root, config)
            request = Request(read_request(ticket.markdown, cwd), key or ticket.key, ticket.title, ticket.url, ralph)
        self.start(change_for(request, git), config, request)

    def start(self, change: Change, config: Config, request: Request | None = None) -> None:
        if self.options.mode in ("run", "batch") and _over_and_put_away(change):
            self._conclude_without_switching(change, config)
        if self.options.mode == "verify" and not self.options.task and _has_no_task_waiting(change):
            status = _verified(change, config)
            _exit_with(Exit.DONE if status.verified else Exit.FAILED, tip_verdict(status, with_output=True))
        if self.detach:
            submit.submit(change, config, self.options, request, self.local)
            return
        submit.require_unclaimed(change)
        host = LocalHost()
        with (
            contextlib.closing(display_for_terminal()) as display,
            open_run(change, self.options, config, display, request, host) as run,
        ):
            self._remember(change)
            result = self._run_flow(run, host)
        _exit_with(*result)

    def _conclude_without_switching(self, change: Change, config: Config) -> None:
        """End the command without checking the branch out, unless that is the only way to verify its tip."""
        status = _verified(change, config)
        if status.verification and status.verification.outcome != "not run":
            show_markdown(summary_report(status))
            _exit_with(*result_of_coding(status))

    def _connect(self, tell: Callable[[str], None] = say) -> None:
        if not self._connected:
            activate(connect(local=self.local, say=tell))
            self._connected = True

    def _run_flow(self, run: Run, host: LocalHost) -> RunResult:
        with loading():
            self._connect(run.display.say)
            from prefect import tags
            from prefect.exceptions import Pause

            from epcv.blocks.agents.diagnosis import require_agents
            from epcv.flows.change import change_flow

        if not (self.verbose or os.environ.get("EPCV_DEBUG")):
            _silence_prefect()
        require_agents(run.config, run.change.git.root)
        run.runner.raise_if_interrupted()
        try:
            with contextlib.suppress(Pause), tags("epcv", f"change:{run.change.name}"):
                change_flow(run.change.name, return_state=True)
        except Exception as error:
            return host.result or RunResult(
                Exit.STOPPED, f"Prefect failed: {explain(error)}\nThe same command continues."
            )
        return host.result or RunResult(Exit.STOPPED, "Prefect ended the run early. The same command continues.")

    def _remember(self, change: Change) -> None:
        if self.options.mode in ("run", "batch"):
            asked = {name: getattr(self.options, name) for name in _REMEMBERED} | {"local": self.local}
            (change.store.folder / "command.json").write_text(json.dumps(asked))


def resume_change(text: str | None, verbose: bool) -> None:
    change = choose_change(text, "paused", steering.can_resume)
    steering.unpause(change)
    if pid := lock.holder(change.store.run_lock):
        say(f"The pause is lifted, and process {pid} is still running.")
        return
    state = read_status(change).state
    launch = Launch(Options("batch" if not state.planning else "run" if state.approved else "plan"), verbose=verbose)
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        asked = json.loads((change.store.folder / "command.json").read_text())
        launch.local, launch.options = asked.pop("local"), replace(launch.options, **asked)
    launch.start(change, configuration(change.git.root))


def configuration(root: Path) -> Config:
    if not (root / CONFIG_FILE).exists():
        from epcv.cli.setup import offer_init

        offer_init(root)
    return load_config(root)


def deadline(text: str | None) -> datetime | None:
    """The next time that the clock shows 07:00; or a full date and time."""
    if text is None:
        return None
    try:
        if not (clock := re.fullmatch(r"(\d{1,2}):(\d\d)(?::(\d\d))?", text)):
            return datetime.fromisoformat(text).astimezone()
        hour, minute, second = (int(part or 0) for part in clock.groups())
        moment = datetime.now().replace(hour=hour, minute=minute, second=second, microsecond=0)
        return (moment if moment > datetime.now() else moment + timedelta(days=1)).astimezone()
    except ValueError as error:
        raise Refused(f"--until {text} is no time. Write it as 07:00, or as 2030-01-31T07:00.") from error


def _over_and_put_away(change: Change) -> bool:
    """A finished change is not checked out again just to be told so."""
    put_away = change.store.exists() and not change.checked_out_in() and bool(change.tip())
    if not put_away:
        return False
    status = read_status(change)
    return is_finished(status.state) and not (status.running or status.state.gate or divergence(change))


def _has_no_task_waiting(change: Change) -> bool:
    state = read_status(change).state
    has_begun = bool(change.tip()) or is_finished(state)
    waiting = any(record.status in ("pending", "running") for record in state.tasks.values())
    return has_begun and bool(state.tasks) and not waiting


def _verified(change: Change, config: Config) -> Status:
    """Return the change's status, after verifying its tip if that is unverified."""
    status = read_status(change, config)
    if status.verified:
        return status
    if notice := divergence(change):
        raise Refused(notice)
    submit.require_unclaimed(change)
    with lock.running(change.store.run_lock, change.name):
        return verify_at_rest(change, config, say, warn)


def _exit_with(code: Exit, message: str) -> NoReturn:
    if message and code == Exit.DONE:
        say(message)
    elif message:
        warn(message)
    raise typer.Exit(code)


def _silence_prefect() -> None:
    """Its logs still reach the server, and the UI."""
    for logger in (logging.getLogger(), *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler, logging.StreamHandler):
                handler.setLevel(logging.CRITICAL + 1)
