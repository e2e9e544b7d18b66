"""Chooses each check once from the commands that a project has, and records why the others were left out."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from epcv.project import local
from epcv.project.runners.registry import ISOLATING_RUNNERS
from epcv.project.shell import MAY_FAIL
from epcv.project.steps import Step
from epcv.project.survey import Purpose
from epcv.project.tools import INSTALLS, PUBLISHES

# Tests and type checkers may need what the build writes.
_ORDER: tuple[Purpose, ...] = ("build", "test", "lint", "format", "types", "docs")
_UNKNOWN = "it is not a known check"
_CHECK_WORD = re.compile(r"\b(tests?|\w*lint|check|verify|validate|audit|fuzz)\b")


class LeftOut(NamedTuple):
    """A command, or a whole file, that gave no check."""

    text: str
    source: str
    """The file that has it."""
    reason: str


@dataclass
class Choice:
    """The checks chosen so far. Of two commands that do the same work, the one offered first is kept."""

    barred: list[Step] = field(default_factory=list)
    """Programs to which CI always gives secrets. They are left out wherever else they appear too."""
    _chosen: list[Step] = field(default_factory=list)
    _rejected: list[tuple[Step, str]] = field(default_factory=list)
    """Each with its reason, which is empty if another check does its work."""

    def offer(self, step: Step) -> None:
        """Take a command as a check, or else those of its parts that can be checks."""
        if step.task and step.task.is_group:
            self._offer_parts(step, only_tools=False)
        elif step.caveat or step.first_flaw():
            self._rejected.append((step, step.first_flaw() or step.caveat))
            self._offer_parts(step, only_tools=True)
        elif not self._new_programs(step):
            self._rejected.append((step, ""))
        elif reason := self._objection(step):
            self._rejected.append((step, reason))
            self._offer_parts(step, only_tools=True)
        elif step.task and self._is_better_in_parts(step):
            self._offer_parts(step, only_tools=False)
        else:
            self._take(step)

    def offer_guess(self, step: Step, purpose: Purpose) -> None:
        """Offer a language's usual command, unless the project has its own for that."""
        own_tasks = [each for each in self._chosen if each.named_purpose == purpose and purpose not in each.purposes]
        if not any(task.folder.place in ("", step.folder.place) for task in own_tasks) and self._new_programs(step):
            self.offer(step)

    def checks(self) -> list[Step]:
        """Return the chosen commands, in the order in which to run them."""
        return sorted(self._chosen, key=_position)

    def left_out(self) -> list[LeftOut]:
        """Return what was not chosen and may matter, with one entry for all the spellings of a command."""
        entries: dict[object, LeftOut] = {}
        for step, reason in self._rejected:
            if not reason:
                reason = self._repeats(step)
            elif not self._is_worth_listing(step, reason):
                continue
            if reason:
                entries.setdefault((_kind(step, reason), reason), _entry(step, reason))
        return list(entries.values())

    def _is_worth_listing(self, step: Step, reason: str) -> bool:
        if reason == PUBLISHES or (step.named_purpose and step.first_flaw()):
            return True
        if reason == INSTALLS or not self._new_programs(step):
            return False
        return bool(step.purposes) or (reason == _UNKNOWN and bool(step.task)) or bool(_CHECK_WORD.search(step.line))

    def _repeats(self, step: Step) -> str:
        """Return which check does a step's work, or "" if the step is only another spelling of that check."""
        programs = step.programs()
        for check in self._chosen:
            if not programs or not all(_does(check, program) for program in programs):
                continue
            if step.task and step.task == check.task:
                return ""
            if {each.line for each in programs} <= {each.line for each in check.programs()}:
                return f"`{local.command(check)}` runs it" if step.task and check.task else ""
            if "test" in step.purposes and local.command(step) != local.command(check):
                return f"`{local.command(check)}` runs the same test runner"
        return ""

    def _objection(self, step: Step) -> str:
        """Return why a step cannot be a check as it is, or ""."""
        for barred in self.barred:
            if any(program.does_work_of(barred) for program in step.programs()):
                return barred.caveat
        if all(program.caveat == MAY_FAIL for program in step.programs()):
            return MAY_FAIL
        if not step.purposes and not step.is_named_as_check():
            return _UNKNOWN
        if not step.task and not local.is_available(step):
            return f"{step.program} is not installed for the project"
        if not step.task and local.has_unknown_value(step):
            return "it has a variable whose value is not known here"
        return ""

    def _is_better_in_parts(self, step: Step) -> bool:
        if local.has_unknown_value(step) or not local.is_available(step):
            return True
        new = self._new_programs(step)
        if step.program in ISOLATING_RUNNERS:
            # A tool that is started directly is quicker, and lets epcv choose single tests.
            return all(local.is_available(each) and not local.has_unknown_value(each) for each in new)
        if len(new) < len(step.programs()) or local.missing_programs(step):
            return True
        # Only its name can show that the unknown programs of a task are harmless.
        return not all(each.tool for each in new) and not step.is_named_as_check()

    def _offer_parts(self, step: Step, *, only_tools: bool) -> None:
        for part in step.parts:
            if (part.purposes and not part.caveat) or not only_tools:
                self.offer(part)

    def _take(self, step: Step) -> None:
        for earlier in self._chosen.copy():
            if "test" not in earlier.purposes and all(_does(step, program) for program in earlier.programs()):
                self._chosen.remove(earlier)
                self._rejected.append((earlier, ""))
        self._chosen.append(step)

    def _new_programs(self, step: Step) -> list[Step]:
        return [program for program in step.programs() if not any(_does(each, program) for each in self._chosen)]


def _kind(step: Step, reason: str) -> object:
    """Return what the commands have in common for which one entry is enough."""
    if reason == PUBLISHES:
        return step.source
    if step.task:
        return step.task.name
    return step.tool or step.program


def _entry(step: Step, reason: str) -> LeftOut:
    cause = next((part for part in step.walk() if part.flaw == reason), step)
    if cause is not step:
        reason = f"{reason} (`{' '.join(cause.line.split()[:4])}`)"
    return LeftOut(" ".join(step.command.words), step.source, reason)


def _does(check: Step, program: Step) -> bool:
    return any(own.does_work_of(program) for own in check.programs() if own.caveat != MAY_FAIL)


def _position(step: Step) -> int:
    purposes = {step.named_purpose} if step.named_purpose else step.purposes
    return min((_ORDER.index(purpose) for purpose in purposes), default=_ORDER.index("test"))
