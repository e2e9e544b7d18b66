"""Following a pull request from a terminal. It is imported once Prefect has been."""

from dataclasses import replace

from prefect import tags
from prefect.exceptions import TerminationSignal

from epcv.blocks.forges.base import Forge
from epcv.blocks.forges.choose import forge_for
from epcv.change import lock
from epcv.change.status import Status
from epcv.cli.launch import Launch, verified
from epcv.cli.output import say, warn
from epcv.config.load import load_config
from epcv.config.model import Config
from epcv.flows.watch import CURRENT_WATCH, Watch, watch_flow
from epcv.run.finish.pushing import Upstream
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import read_status
from epcv.run.options import Options
from epcv.run.result import RunResult, stopped
from epcv.tasks.finish import finish_change
from epcv.tasks.watch.host import WatchHost
from epcv.workspace.masking import mask


class Terminal(WatchHost):
    """Runs the work as the commands would."""

    def __init__(self, change: Change, launch: Launch) -> None:
        self.change = change
        self._launch = launch

    def config(self) -> Config:
        return load_config(self.change.git.root)

    def status(self) -> Status:
        return read_status(self.change, self.config())

    def forge(self) -> Forge:
        return forge_for(self.change.git.root, self.config())

    def fetch(self, *branches: str) -> dict[str, str]:
        return Upstream(self.change.git, self.config().forge.remote).fetch(*branches)

    def run(self, options: Options) -> RunResult:
        asked = self._launch.options
        # Hours may have passed, so the person's checkout is used only if it is still on the change's branch.
        elsewhere = not self.change.git.is_on(self.change.branch)
        options = replace(options, yes=asked.yes, wait=asked.wait, worktree=elsewhere, watching=True)
        return replace(self._launch, options=options).run_here(self.change, self.config())

    def verify(self) -> Status:
        return verified(self.change, self.config())

    def publish(self, *, squashed: bool) -> None:
        finish_change(self.change, self.config(), squash=squashed, pr=True, keep_draft=True, tell=warn)

    def say(self, text: str) -> None:
        say(mask(text))


def watch_here(change: Change, launch: Launch, *, once: bool, merge: bool) -> RunResult:
    """Run the watch flow, and return how it ended."""
    launch.silence_prefect()
    watch = Watch(Terminal(change, launch), once, merge)
    CURRENT_WATCH.set(watch)
    with lock.running(change.store.watch_lock, f"The pull request of {change.name}"):
        try:
            with tags("epcv", f"change:{change.name}"):
                state = watch_flow(change.name, return_state=True)
        except (TerminationSignal, KeyboardInterrupt):
            return watch.result or stopped("Asked to stop.")
    return watch.result or stopped(state.message or "Prefect ended the run early.")
