"""Verify the tip: the last step of a change. Every check and proof runs on the branch as it is now."""

from epcv.run.context import Run
from epcv.run.verification.tip import verify_in_run
from epcv.tasks.phase import phase


@phase
def verify_tip(run: Run) -> None:
    verify_in_run(run)
