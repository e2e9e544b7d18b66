"""Opening a change in order to put a question about its gate, beside the run that waits there or without one."""

import contextlib
from collections.abc import Iterator

from epcv.change import lock
from epcv.config.model import Config
from epcv.errors import Refused
from epcv.run.checkout.held import CheckoutContext, new_records_folder
from epcv.run.checkout.pool import WorktreePool
from epcv.run.checkout.watchdog import watchdog
from epcv.run.context import Host, Run
from epcv.run.display import Display, GateView
from epcv.run.gates.views import gate_view
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import files_of, read_status
from epcv.run.options import Options
from epcv.run.reporter import Reporter
from epcv.run.signals import interrupting
from epcv.run.startup import assemble_run, load_roles
from epcv.workspace.process.runner import Runner
from epcv.workspace.process.sandbox import require_sandbox


@contextlib.contextmanager
def open_for_question(change: Change, config: Config, display: Display, text: str) -> Iterator[tuple[Run, GateView]]:
    """Yield a run that may only read, and what the open gate shows. Until the block ends, no answer is acted on."""
    if not text.strip():
        raise Refused(f"The question is empty. For example: epcv ask {change.name} 'Who calls this function?'")
    if config.sandbox:
        require_sandbox()
    with contextlib.ExitStack() as stack:
        stack.enter_context(lock.exclusively(change.store.question_lock))
        status = read_status(change)
        gate = status.gate
        if not gate:
            raise Refused(f"{change.name} is not waiting at a gate: it is {status.standing}. See: epcv status")
        with files_of(change) as root:
            view = gate_view(gate.kind, gate.subject, status, root, config)
        if not change.store.exists():
            change.store.replace(status.state)

        records = new_records_folder(change)
        run_watchdog = stack.enter_context(watchdog(records, change.name))
        runner = Runner(records, sandbox=config.sandbox)
        stack.enter_context(interrupting(runner))
        host = Host()
        reporter = Reporter(display, host.log)
        pool = WorktreePool(CheckoutContext(change, config, runner, records, reporter.warn))
        yield assemble_run(pool, Options("explore"), load_roles(change, config), host, reporter, run_watchdog), view
