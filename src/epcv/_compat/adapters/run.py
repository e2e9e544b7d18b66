"""The `Run` of release 4b5d28f, which held everything itself, and the functions that depended on that."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from epcv.change.plan import Task
from epcv.config.model import Config
from epcv.errors import Exit
from epcv.flows.local_host import LocalHost
from epcv.run import context, startup
from epcv.run.checkout import branch
from epcv.run.checkout.held import CheckoutContext
from epcv.run.checkout.pool import WorktreePool
from epcv.run.checkout.watchdog import Watchdog
from epcv.run.display import Display
from epcv.run.lookup.locate import Change
from epcv.run.lookup.request import Request
from epcv.run.options import Options
from epcv.run.reporter import Reporter
from epcv.run.result import RunResult
from epcv.workspace.git.commands import Git
from epcv.workspace.process.runner import Runner
from epcv.workspace.writer import Writer


class Run(context.Run):
    """Takes the released constructor's arguments."""

    def __init__(
        self, change: Change, options: Options, config: Config, display: Display, records: Path, watchdog: Watchdog
    ) -> None:
        host = LocalHost()
        reporter = Reporter(display, host.log)
        runner = Runner(records, sandbox=config.sandbox)
        pool = WorktreePool(CheckoutContext(change, config, runner, records, reporter.warn))
        run = startup.assemble_run(pool, options, startup.load_roles(change, config), host, reporter, watchdog)
        super().__init__(**vars(run))


@contextlib.contextmanager
def open_run(
    change: Change, options: Options, config: Config, display: Display, request: Request | None = None
) -> Iterator[context.Run]:
    """Open a run that can be given to `change_flow`, as every run once could."""
    with startup.open_run(change, options, config, display, request, LocalHost()) as run:
        yield run


def ending_of(run: context.Run) -> RunResult:
    from epcv.flows.lifecycle import result_of

    return _result(run) or result_of(run)


def give_up_draft(checkout: Git, paths: Sequence[str]) -> None:
    writer = Writer(checkout, "drafts", lambda _: None)
    for path, data in branch.read_files(checkout.root, paths).items():
        writer.note_seen(path, data)
    branch.give_up_draft(checkout, paths, writer)


def take_step(run: context.Run, task_id: str) -> None:
    run.pacing.take_step(task_id, run.jobs)


def _result(run: context.Run) -> RunResult | None:
    if isinstance(run.host, LocalHost):
        return run.host.result
    return None


def _exit_code(run: context.Run) -> Exit | None:
    result = _result(run)
    return result.exit_code if result else None


def _exit_message(run: context.Run) -> str:
    result = _result(run)
    return result.message if result else ""


def _manual_task(run: context.Run) -> Task | None:
    if run.options.manual and run.options.task:
        return run.plan.task(run.options.task)
    return None


exit_code = property(_exit_code)
last_words = property(_exit_message)
hand_task = property(_manual_task)
stop_reason = property(lambda run: run.state.stopped)
longest_wait = property(lambda run: min(run.config.max_wait, run.host.longest_wait))
agent_slot = property(lambda run: partial(run.host.agent_slot, run))
