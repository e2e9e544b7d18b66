"""The rules, in order, and the examination of an attempt by them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from epcv.change.state import Finding, RuleResult
from epcv.evidence.attempt import Attempt
from epcv.evidence.rules.boundaries import boundaries
from epcv.evidence.rules.checks import checks
from epcv.evidence.rules.conflict_markers import conflict_markers
from epcv.evidence.rules.counts import counts
from epcv.evidence.rules.deleted_tests import deleted_tests
from epcv.evidence.rules.done import something_done
from epcv.evidence.rules.earlier_tests import earlier_tests
from epcv.evidence.rules.generated_files import droppings
from epcv.evidence.rules.hidden_files import hidden_files
from epcv.evidence.rules.large_files import large_files
from epcv.evidence.rules.links import links
from epcv.evidence.rules.new_tests import new_tests
from epcv.evidence.rules.precommit import pre_commit
from epcv.evidence.rules.proofs import proofs
from epcv.evidence.rules.secrets import secrets
from epcv.evidence.ruling import Ruling


@dataclass(frozen=True)
class Rule:
    name: str
    apply: Callable[[Attempt], Ruling]
    cheap: bool = False
    """It runs none of the project's commands, so it is applied even after a failure."""
    explains: bool = False
    """It may set files aside, so its warnings can tell why another rule failed."""


RULES = (
    Rule("droppings", droppings, cheap=True),
    Rule("something done", something_done, cheap=True),
    Rule("boundaries", boundaries, cheap=True),
    Rule("links", links, cheap=True),
    Rule("large files", large_files, cheap=True),
    Rule("conflict markers", conflict_markers, cheap=True),
    Rule("secrets", secrets, cheap=True),
    Rule("hidden files", hidden_files, cheap=True, explains=True),
    Rule("deleted tests", deleted_tests, cheap=True),
    Rule("pre-commit hook", pre_commit),
    Rule("checks", checks),
    Rule("test counts", counts),
    Rule("earlier tests", earlier_tests),
    Rule("proofs", proofs),
    Rule("new tests", new_tests),
)
_MOST_AMENDMENTS = 4


@dataclass(frozen=True)
class Evidence:
    tree: str
    """The tree that the results are for, and that is on disk: the attempt's, less droppings and after formatters."""
    results: list[RuleResult]
    green: bool
    """False if anything failed, even where that is tolerated."""

    @property
    def failures(self) -> list[Finding]:
        return [finding for result in self.results for finding in result.findings if finding.level == "fail"]

    @property
    def explanations(self) -> list[Finding]:
        results = (result for rule, result in zip(RULES, self.results, strict=True) if rule.explains)
        return [finding for result in results for finding in result.findings if finding.level == "warning"]

    @property
    def warnings(self) -> list[str]:
        return [finding.message for result in self.results for finding in result.findings if finding.level == "warning"]


def examine(attempt: Attempt) -> Evidence:
    """Apply the rules. When one amends the tree they start again, so that all hold for the same tree."""
    disk = attempt.check_runner.disk
    with disk.holding(attempt.after):
        disk.freshen(attempt.paths)
        try:
            return _until_settled(attempt)
        except BaseException:
            # The caller will never hear of an amended tree.
            disk.adopt(attempt.after)
            raise


def _until_settled(attempt: Attempt) -> Evidence:
    amendments: list[tuple[Rule, Ruling]] = []
    while True:
        rulings = _apply(attempt, amendments[-1] if amendments else None)
        rule, last = list(rulings.items())[-1]
        if last.amended in ("", attempt.after):
            break
        if len(amendments) == _MOST_AMENDMENTS:
            last.fail(f"The files change each time they are examined. {last.note} Make that step settle.")
            break
        amendments.append((rule, last))
        attempt.check_runner.disk.adopt(last.amended)
        attempt = replace(attempt, after=last.amended)
    for rule, earlier in amendments:
        if (ruling := rulings.get(rule)) and ruling is not earlier and earlier.note not in ruling.note:
            ruling.say(earlier.note).findings.extend(earlier.findings)
    results = [
        rulings[rule].result(rule.name) if rule in rulings else RuleResult(rule=rule.name, outcome="not run")
        for rule in RULES
    ]
    return Evidence(attempt.after, results, not any(ruling.red or ruling.failed for ruling in rulings.values()))


def _apply(attempt: Attempt, amendment: tuple[Rule, Ruling] | None) -> dict[Rule, Ruling]:
    rulings: dict[Rule, Ruling] = {}
    for rule in RULES:
        if not rule.cheap and any(ruling.failed for ruling in rulings.values()):
            break
        settled = amendment and amendment[0] is rule and amendment[1].final
        rulings[rule] = amendment[1] if amendment and settled else rule.apply(attempt)
        if rulings[rule].amended not in ("", attempt.after):
            break
    return rulings
