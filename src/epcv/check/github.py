"""Findings as GitHub Actions shows them: annotations on the changed lines, and a summary of the step."""

import os
import re

from epcv.change.state import Finding
from epcv.check.result import CheckResult, place_of
from epcv.text import fenced, one_line, plain

_COMMANDS = {"fail": "error", "concern": "warning", "warning": "warning", "note": "notice"}
# GitHub drops a summary of over 1 MiB.
_MOST_ROWS = 100
_MOST_DETAILS = 10
_LONGEST_CELL = 1000


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def annotations(result: CheckResult, *, strict: bool) -> list[str]:
    """Return a workflow command for each finding. What makes the step fail is an error."""
    return [_annotation(rule, finding, strict=strict) for rule, finding in result.findings]


def without_commands(text: str) -> str:
    """Return text in which the runner obeys no workflow command, whatever a branch has put there."""
    token = os.urandom(16).hex()
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def write_step_summary(result: CheckResult) -> None:
    """Add the result to the step's summary, if the runner has named a file for that."""
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(file, "a", encoding="utf-8", errors="replace") as summary:
            summary.write(step_summary(result))


def step_summary(result: CheckResult) -> str:
    """Return the result as GitHub's Markdown."""
    lines = ["## epcv check", "", _text(result.summary), ""]
    findings = result.findings
    if findings:
        lines += ["| Level | Place | Rule | Finding |", "| --- | --- | --- | --- |"]
        for rule, finding in findings[:_MOST_ROWS]:
            lines.append(_row(finding.level, place_of(finding), rule, finding.message))
        lines.append("")
    if len(findings) > _MOST_ROWS:
        lines += [f"The step's log has {len(findings) - _MOST_ROWS} more.", ""]

    with_detail = [finding for _, finding in findings if finding.detail]
    for finding in with_detail[:_MOST_DETAILS]:
        lines += [_text(finding.message), "", fenced(plain(finding.detail)), ""]

    if result.rules:
        lines += ["<details><summary>What each rule looked at</summary>", ""]
        lines += ["| Rule | Outcome | Note |", "| --- | --- | --- |"]
        lines += [_row(rule.rule, rule.outcome, rule.note) for rule in result.rules]
        lines += ["", "</details>", ""]
    return "\n".join(lines) + "\n"


def _annotation(rule: str, finding: Finding, *, strict: bool) -> str:
    command = _COMMANDS[finding.level]
    if strict and finding.level == "concern":
        command = "error"
    properties = {"title": f"epcv {finding.level}: {rule}"}
    if finding.path:
        properties["file"] = finding.path
    if finding.path and finding.line:
        properties["line"] = str(finding.line)
    listed = ",".join(f"{name}={_escape_property(value)}" for name, value in properties.items())
    return f"::{command} {listed}::{_escape_data(finding.message)}"


def _escape_data(text: str) -> str:
    """Escape as `escapeData` in @actions/core does."""
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")


def _row(*cells: str) -> str:
    return f"| {' | '.join(_text(cell) for cell in cells)} |"


def _text(text: str) -> str:
    """Return one line in which only code spans are markup. A table reads `\\\\|` as a bar even inside one."""
    parts = []
    for index, part in enumerate(re.split(r"(?<!`)(`[^`\\]+`)(?!`)", one_line(text, _LONGEST_CELL))):
        is_code_span = index % 2 == 1
        if is_code_span:
            parts.append(part.replace("|", r"\|"))
        else:
            parts.append(re.sub(r"[\\`*_\[\]<>|&~#!$@:]", r"\\\g<0>", part))
    return "".join(parts)
