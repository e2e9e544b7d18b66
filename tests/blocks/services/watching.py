"""The terminal's host of a watch, which runs the change without Prefect."""

from dataclasses import replace

from epcv.cli.launch import Launch
from epcv.cli.watching import Terminal
from epcv.run.lookup.locate import find_change
from epcv.run.options import Options
from epcv.tasks.watch.poll import poll
from tests.run import jobs


class WithoutPrefect(Terminal):
    def __init__(self, project, name):
        super().__init__(find_change(name, project.root), Launch(Options("batch")))
        self.project, self.yes = project, True

    def run(self, options):
        elsewhere = not self.change.git.is_on(self.change.branch)
        options = replace(options, yes=self.yes, wait=False, worktree=elsewhere, watching=True)
        return jobs.follow(self.project, options, self.change.name)[0]

    def poll(self, merge=False):
        standing = poll(self, merge=merge)
        return standing.exit_code, standing.message
