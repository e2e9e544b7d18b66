"""The rules, in order, and the loop that applies them to an attempt."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from epcv.change.state import RULES_ABOUT_OLD_TESTS, Finding, RuleResult
from epcv.config.evidence import ConcernKind
from epcv.evidence.attempt import Attempt
from epcv.evidence.concerns import apply_settings
from epcv.evidence.rules.boundaries import boundaries
from epcv.evidence.rules.checks import checks
from epcv.evidence.rules.conflict_markers import conflict_markers
from epcv.evidence.rules.counts import counts
from epcv.evidence.rules.deleted_tests import deleted_tests
from epcv.evidence.rules.done import something_done
from epcv.evidence.rules.earlier_tests import earlier_tests
from epcv.evidence.rules.generated_files import generated_files
from epcv.evidence.rules.hidden_files import hidden_files
from epcv.evidence.rules.hollow_tests import hollow_tests
from epcv.evidence.rules.large_files import large_files
from epcv.evidence.rules.links import links
from epcv.evidence.rules.loosened_settings import loosened_settings
from epcv.evidence.rules.mutation import mutation
from epcv.evidence.rules.new_tests import new_tests
from epcv.evidence.rules.precommit import pre_commit
from epcv.evidence.rules.proofs import proofs
from epcv.evidence.rules.secrets import secrets
from epcv.evidence.rules.special_cases import special_cases
from epcv.evidence.rules.stubs import stubs
from epcv.evidence.rules.suppressions import suppressions
from epcv.evidence.ruling import Ruling


@dataclass(frozen=True)
class Rule:
    """One thing that must hold for a task's work."""

    name: str
    """It is stored in the state of each change, so it never changes."""
    apply: Callable[[Attempt], Ruling]
    cheap: bool = False
    """It runs none of the project's commands, so it is applied even after a failure."""
    explains: bool = False
    """It may set files aside, so its warnings can tell why another rule failed."""
    concern: ConcernKind | None = None
    """The kind of its concerns, by which `[allow]` excuses them."""
    only_for_tasks: bool = False
    """It is about a task or its commit, so `epcv check` leaves it out."""


RULES = (
    Rule("droppings", generated_files, cheap=True),
    Rule("something done", something_done, cheap=True, only_for_tasks=True),
    Rule("boundaries", boundaries, cheap=True),
    Rule("links", links, cheap=True),
    Rule("large files", large_files, cheap=True),
    Rule("conflict markers", conflict_markers, cheap=True),
    Rule("secrets", secrets, cheap=True),
    Rule("hidden files", hidden_files, cheap=True, explains=True),
    Rule("deleted tests", deleted_tests, cheap=True, concern="changed_tests"),
    Rule("special cases", special_cases, cheap=True, concern="special_cases"),
    Rule("hollow tests", hollow_tests, cheap=True, concern="hollow_tests"),
    Rule("stubs", stubs, cheap=True, concern="stubs"),
    Rule("suppressions", suppressions, cheap=True, concern="suppressions"),
    Rule("loosened settings", loosened_settings, cheap=True, concern="loosened_settings"),
    Rule("pre-commit hook", pre_commit, only_for_tasks=True, concern="changed_tests"),
    Rule("checks", checks),
    Rule("test counts", counts, concern="changed_tests"),
    Rule("earlier tests", earlier_tests, concern="changed_tests"),
    Rule("proofs", proofs, only_for_tasks=True, concern="changed_tests"),
    Rule("new tests", new_tests, concern="hollow_tests"),
    Rule("mutation", mutation, concern="untested_functions"),
)
_MOST_AMENDMENTS = 4


@dataclass(frozen=True)
class Evidence:
    """What the rules found."""

    tree: str
    """The tree that the results are for, and that is on disk: the work, without generated files, after formatters."""
    results: list[RuleResult]
    """One for each of `RULES`, in that order. A merge has more after those."""
    green: bool
    """False if anything failed, even where that is tolerated."""

    def with_results(self, more: list[RuleResult]) -> "Evidence":
        """Return the evidence with those of these further results that found something."""
        found = [result for result in more if result.findings]
        return Evidence(self.tree, [*self.results, *found], self.green and not _findings(found, "fail"))

    @property
    def failures(self) -> list[Finding]:
        return _findings(self.results, "fail")

    @property
    def concerns(self) -> list[Finding]:
        """What a verifier or a person must accept, or else the work fails."""
        return _findings(self.results, "concern")

    @property
    def notes(self) -> list[Finding]:
        """Leads for a verifier or a reviewer, which decide nothing."""
        return _findings(self.results, "note")

    @property
    def explanations(self) -> list[Finding]:
        """The warnings that may tell the coder why a rule failed."""
        explaining = [result for rule, result in zip(RULES, self.results, strict=False) if rule.explains]
        return _findings(explaining, "warning")

    @property
    def warnings(self) -> list[str]:
        return [str(finding) for finding in _findings(self.results, "warning")]


@dataclass(frozen=True)
class _Amendment:
    """A rule's ruling that replaced the tree under examination."""

    rule: Rule
    ruling: Ruling


def examine(attempt: Attempt) -> Evidence:
    """Apply the rules. When one amends the tree they start again, so that all hold for the same tree."""
    disk = attempt.check_runner.disk
    with disk.holding(attempt.after):
        disk.touch(attempt.paths)
        try:
            return _apply_until_stable(attempt)
        except BaseException:
            # The caller will never hear of an amended tree, so put the attempt's own back.
            disk.keep(attempt.after)
            raise


def examine_old_tests(attempt: Attempt) -> list[RuleResult]:
    """Apply only the rules that hold the work to the tests of `before`."""
    with attempt.check_runner.disk.holding(attempt.after):
        return [_apply(rule, attempt).result(rule.name) for rule in RULES if rule.name in RULES_ABOUT_OLD_TESTS]


def _apply(rule: Rule, attempt: Attempt) -> Ruling:
    ruling = rule.apply(attempt)
    if rule.concern:
        apply_settings(ruling, rule.concern, attempt.settings)
    return ruling


def _apply_until_stable(attempt: Attempt) -> Evidence:
    amendments: list[_Amendment] = []
    previous = None
    while True:
        rulings, amendment = _apply_once(attempt, previous)
        if amendment is None:
            break
        ruling = amendment.ruling
        if len(amendments) == _MOST_AMENDMENTS:
            ruling.fail(f"The files change each time they are examined. {ruling.note} Make that step settle.")
            break
        amendments.append(amendment)
        previous = amendment
        attempt.check_runner.disk.keep(ruling.amended)
        attempt = replace(attempt, after=ruling.amended)

    _report_amendments(amendments, rulings)
    green = not any(ruling.red or ruling.failed for ruling in rulings.values())
    return Evidence(attempt.after, [_result(rule, rulings) for rule in RULES], green)


def _apply_once(attempt: Attempt, previous: _Amendment | None) -> tuple[dict[Rule, Ruling], _Amendment | None]:
    """Apply the rules in order, until one amends the tree."""
    rulings: dict[Rule, Ruling] = {}
    for rule in RULES:
        if not _is_due(rule, attempt, rulings):
            continue
        if previous and previous.rule is rule and previous.ruling.final:
            ruling = previous.ruling
        else:
            ruling = _apply(rule, attempt)
        rulings[rule] = ruling
        if ruling.amended and ruling.amended != attempt.after:
            return rulings, _Amendment(rule, ruling)
    return rulings, None


def _is_due(rule: Rule, attempt: Attempt, rulings: dict[Rule, Ruling]) -> bool:
    """Whether to apply a rule. After a failure a task gets only the cheap ones, but a branch gets them all."""
    if attempt.whole_branch:
        return not rule.only_for_tasks
    return rule.cheap or not any(ruling.failed for ruling in rulings.values())


def _report_amendments(amendments: list[_Amendment], rulings: dict[Rule, Ruling]) -> None:
    """Add to each rule's last ruling what the rule said when it amended the tree."""
    for amendment in amendments:
        last = rulings.get(amendment.rule)
        if last is None or last is amendment.ruling or amendment.ruling.note in last.note:
            continue
        last.say(amendment.ruling.note)
        last.findings.extend(amendment.ruling.findings)


def _result(rule: Rule, rulings: dict[Rule, Ruling]) -> RuleResult:
    if rule not in rulings:
        return RuleResult(rule=rule.name, outcome="not run")
    return rulings[rule].result(rule.name)


def _findings(results: list[RuleResult], level: str) -> list[Finding]:
    return [finding for result in results for finding in result.findings if finding.level == level]
