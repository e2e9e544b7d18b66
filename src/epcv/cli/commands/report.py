"""`epcv report`."""

from pathlib import Path

from epcv.cli import arguments as arg
from epcv.cli.output import show_markdown


def report(change: arg.ChangeName, task: arg.OneTask = None) -> None:
    """Show each task's evidence: rules, criteria and warnings. At a gate, also what it asks about."""
    from epcv.change.report import evidence_report
    from epcv.change.state import task_named
    from epcv.run.gates.views import gate_view
    from epcv.run.lookup.locate import find_change
    from epcv.run.lookup.status import files_of, read_status
    from epcv.run.steering import config_or_defaults

    found = find_change(change, Path.cwd())
    status = read_status(found)
    if task:
        show_markdown(evidence_report(status, task_named(status.state, task)))
        return
    gate = status.gate
    # At a gate before coding has begun, there is no evidence to show.
    if not gate or status.state.base:
        show_markdown(evidence_report(status, None))
    if gate:
        with files_of(found) as root:
            view = gate_view(gate.kind, gate.subject, status, root, config_or_defaults(found.git.root))
            show_markdown(view.markdown)
