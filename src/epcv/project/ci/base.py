"""What a CI file reports."""

import re
import shlex
from dataclasses import dataclass, field, replace

from epcv.project.shell import CHECK_VARIABLE
from epcv.project.steps import Step, read
from epcv.project.survey import Folder

NOT_FOR_CHANGES = "CI does not run it for an ordinary change"
DEPLOYMENT = "it is part of a deployment"
HAS_SECRETS = "CI gives it secrets"


@dataclass
class Script:
    """Shell commands of a CI job."""

    text: str
    source: str
    cwd: str = "."
    variables: dict[str, str] = field(default_factory=dict)
    caveat: str = ""
    """Why none of its commands can be a check."""
    secrets: list[str] = field(default_factory=list)
    has_services: bool = False

    def steps(self, root: Folder) -> list[Step]:
        """Return its commands, each with what CI sets up for it."""
        known = {name: value for name, value in self.variables.items() if "$" not in value}
        assignments = [f"{name}={shlex.quote(known[name])}" for name in known if CHECK_VARIABLE.fullmatch(name)]
        cwd = re.sub(r"^\$\{\{ *github.workspace *\}\}", ".", self.cwd)
        folder = root.at(cwd)
        steps = read(self.text, folder or root, self.source, known)
        for step in steps:
            caveat = step.caveat or self.caveat
            if not folder:
                caveat = f"it runs in {cwd}, which is no folder of the repository"
            for part in step.walk():
                part.command = replace(part.command, assignments=(*assignments, *part.command.assignments))
                self._add_conditions(part, part.caveat or caveat)
        return steps

    def _add_conditions(self, step: Step, caveat: str) -> None:
        # Documentation is often built only to be published, and a change can break it all the same.
        is_for_publishing = caveat in (NOT_FOR_CHANGES, DEPLOYMENT) and step.purposes == {"docs"}
        if caveat:
            step.caveat = "" if is_for_publishing else caveat
        # Linters and type checkers do without the secrets and services of their job.
        if step.purposes and step.purposes <= {"lint", "format", "types"}:
            return
        if self.secrets and not step.caveat:
            step.caveat = f"{HAS_SECRETS} ({', '.join(self.secrets)})"
        if self.has_services:
            step.note = "CI starts services for it."
