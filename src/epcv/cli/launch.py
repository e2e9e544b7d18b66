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
from epcv.change.report import tip_verdict
from epcv.change.schedule import is_finished
from epcv.change.status import Status
from epcv.change.ticket import parse_ticket
from epcv.cli import submit
from epcv.cli.choosing import choose_change
from epcv.cli.loading import loading
from epcv.cli.output import say, warn
from epcv.cli.screen import display_for_terminal
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Exit, Refused, explain
from epcv.flows.local_host import LocalHost
from epcv.formats.registry import import_formats
from epcv.run import steering
from epcv.run.context import Run
from epcv.run.display import Display
from epcv.run.lookup.locate import Change, change_named, find_change
from epcv.run.lookup.request import Request, change_for, existing_change, read_request
from epcv.run.lookup.status import read_status
from epcv.run.options import Options
from epcv.run.plan.divergence import divergence
from epcv.run.result import RunResult, result_of_coding, stopped
from epcv.run.review.reading import read_review
from epcv.run.review.terminal import review_text
from epcv.run.startup import open_run
from epcv.run.verification.tip import verify_at_rest
from epcv.server.connection import Connection, activate, connect, start_in_background, wait_until_up
from epcv.workspace.git.commands import Git

__all__ = ["Launch", "Options", "deadline", "resume_change"]
_REMEMBERED = ("mode", "yes", "hitl", "jobs", "worktree", "allow_red")


@dataclass
class Launch:
    """Starts the run that a command's options ask for, here or in a work pool, and exits with its code."""

    options: Options
    local: bool = False
    verbose: bool = False
    detach: bool = False
    _connected: bool = False
    _starting: Connection | None = None
    """The embedded server, if this command has started it."""

    def change(self, text: str) -> None:
        """Start the existing change or plan that `text` names."""
        change = find_change(text, Path.cwd())
        self.start(change, configuration(change.git.root))

    def request(self, text: str, key: str, *, ralph: bool = False) -> None:
        """Start a request, which is text, a file, a ticket, or a change to continue."""
        cwd = Path.cwd()
        if change := existing_change(text, cwd, by_prefix=not key):
            self.start(change, configuration(change.git.root))
            return
        git = Git.require(cwd)
        config = configuration(git.root)
        ref = parse_ticket(text, git.root, config)
        if not ref:
            request = Request(read_request(text, cwd), key, ralph=ralph)
            self.start(change_for(request, git), config, request)
        elif change := change_named(key or ref.key, git):
            self.start(change, config)
        else:
            self.connect()
            from epcv.tasks.ticket import fetch_ticket

            ticket = fetch_ticket(ref, git.root, config)
            request = Request(read_request(ticket.markdown, cwd), key or ticket.key, ticket.title, ticket.url, ralph)
            self.start(change_for(request, git), config, request)

    def start(self, change: Change, config: Config, request: Request | None = None) -> None:
        """Run or submit a change. One that has nothing left to run is only verified and reported."""
        may_be_finished = self.options.mode in ("run", "batch") and not self.options.optional
        if may_be_finished and _is_finished_and_not_checked_out(change):
            self._conclude_without_switching(change, config)
        if self.options.mode == "verify" and not self.options.task and _has_no_task_waiting(change):
            status = verified(change, config)
            exit_with(Exit.DONE if status.verified else Exit.FAILED, tip_verdict(status, with_output=True))
        if self.detach:
            submit.submit(change, config, self.options, request, self.local)
            return
        exit_with(*self.run_here(change, config, request))

    def run_here(self, change: Change, config: Config, request: Request | None = None) -> RunResult:
        """Run the change in this process, and return how that ended."""
        submit.require_unclaimed(change)
        with contextlib.closing(display_for_terminal()) as display:
            host = LocalHost(on_prepare=lambda: self._start_server(display.say))
            with open_run(change, self.options, config, display, request, host) as run:
                self._remember(change)
                return self._run_flow(run, host)

    def _conclude_without_switching(self, change: Change, config: Config) -> None:
        """End the command without checking the branch out, unless that is the only way to verify its tip."""
        status = verified(change, config)
        if status.verification and status.verification.outcome != "not run":
            say(review_text(read_review(change, config, status), Display().width, short=True))
            exit_with(*result_of_coding(status))

    def connect(self, tell: Callable[[str], None] = say) -> None:
        """Import Prefect, with its client pointed at a server that is running."""
        if not self._connected:
            activate(connect(local=self.local, say=tell))
            self._connected = True

    def silence_prefect(self) -> None:
        """Keep Prefect's logs off the terminal, unless they are asked for. They still reach the server and the UI."""
        if self.verbose or os.environ.get("EPCV_DEBUG"):
            return
        for logger in (logging.getLogger(), *logging.root.manager.loggerDict.values()):
            for handler in getattr(logger, "handlers", ()):
                if isinstance(handler, logging.StreamHandler):
                    handler.setLevel(logging.CRITICAL + 1)

    def _start_server(self, tell: Callable[[str], None]) -> None:
        """Start the embedded server if the run will need it, and do not wait for it."""
        if not self._connected and not self._starting:
            self._starting = start_in_background(local=self.local, say=tell)

    def _run_flow(self, run: Run, host: LocalHost) -> RunResult:
        """Import Prefect, run the change flow, and return how it ended."""
        self._start_server(run.display.say)
        with loading():
            if self._starting:
                activate(self._starting)
            else:
                self.connect(run.display.say)
            from prefect import tags
            from prefect.exceptions import Pause, TerminationSignal

            from epcv.blocks.agents.diagnosis import require_agents
            from epcv.flows.change import change_flow
            from epcv.flows.prefect_internals import import_for_first_flow_run

            import_for_first_flow_run()

        self.silence_prefect()
        require_agents(run.config, run.change.git.root)
        if self._starting:
            _preload()
            wait_until_up(self._starting, run.display.say)
            self._connected = True
        run.runner.raise_if_interrupted()
        try:
            with contextlib.suppress(Pause), tags("epcv", f"change:{run.change.name}"):
                change_flow(run.change.name, return_state=True)
        except TerminationSignal:
            # Prefect has its own handler for SIGTERM in the moments before the flow's work begins, and after it ends.
            return host.result or stopped("Asked to stop.")
        except Exception as error:
            message = f"Prefect failed: {explain(error)}\nThe same command continues."
            return host.result or RunResult(Exit.STOPPED, message)
        return host.result or RunResult(Exit.STOPPED, "Prefect ended the run early. The same command continues.")

    def _remember(self, change: Change) -> None:
        """Save the options that `epcv resume` repeats."""
        if self.options.mode in ("run", "batch") and not self.options.watching:
            asked = {name: getattr(self.options, name) for name in _REMEMBERED} | {"local": self.local}
            (change.store.folder / "command.json").write_text(json.dumps(asked))


def _preload() -> None:
    """Load, while the server starts, what the first model call would otherwise wait for."""
    from epcv.roles.prompts import compile_briefs

    compile_briefs()
    import_formats()


def resume_change(text: str | None, verbose: bool) -> None:
    """Lift a change's pause and, unless it is still running, start it with its last run's options."""
    change = choose_change(text, "paused", steering.can_resume)
    steering.unpause(change)
    if pid := lock.holder(change.store.run_lock):
        say(f"The pause is lifted, and process {pid} is still running.")
        return
    launch = Launch(_default_options(change), verbose=verbose)
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        asked = json.loads((change.store.folder / "command.json").read_text())
        local = asked.pop("local")
        launch = Launch(replace(launch.options, **asked), local, verbose)
    launch.start(change, configuration(change.git.root))


def _default_options(change: Change) -> Options:
    """Return the options with which to resume a change if none were saved."""
    state = read_status(change).state
    if not state.planning:
        return Options("batch")
    if state.approved:
        return Options("run")
    return Options("plan")


def configuration(root: Path) -> Config:
    """Load epcv.toml, after offering to write it if it is missing."""
    if not (root / CONFIG_FILE).exists():
        from epcv.cli.setup import offer_init

        offer_init(root)
    return load_config(root)


def deadline(text: str | None) -> datetime | None:
    """Parse `--until`: a full date and time, or a time of day such as 07:00, which means the next one."""
    if text is None:
        return None
    try:
        clock = re.fullmatch(r"(\d{1,2}):(\d\d)(?::(\d\d))?", text)
        if not clock:
            return datetime.fromisoformat(text).astimezone()
        hour, minute, second = map(int, clock.groups("0"))
        moment = datetime.now().replace(hour=hour, minute=minute, second=second, microsecond=0)
        if moment <= datetime.now():
            moment += timedelta(days=1)
        return moment.astimezone()
    except ValueError as error:
        raise Refused(f"--until {text} is no time. Write it as 07:00, or as 2030-01-31T07:00.") from error


def _is_finished_and_not_checked_out(change: Change) -> bool:
    """Return whether checking the change out would only be to report that it is finished."""
    if not change.store.exists() or change.checked_out_in() or not change.tip():
        return False
    status = read_status(change)
    return is_finished(status.state) and not (status.running or status.state.gate or divergence(change))


def _has_no_task_waiting(change: Change) -> bool:
    state = read_status(change).state
    has_begun = bool(change.tip()) or is_finished(state)
    waiting = any(record.status in ("pending", "running") for record in state.tasks.values())
    return has_begun and bool(state.tasks) and not waiting


def verified(change: Change, config: Config) -> Status:
    """Return the change's status, after verifying its tip if that is unverified."""
    status = read_status(change, config)
    if status.verified:
        return status
    if notice := divergence(change):
        raise Refused(notice)
    submit.require_unclaimed(change)
    with lock.running(change.store.run_lock, change.name):
        return verify_at_rest(change, config, say, warn)


def exit_with(code: Exit, message: str) -> NoReturn:
    if message and code == Exit.DONE:
        say(message)
    elif message:
        warn(message)
    raise typer.Exit(code)
