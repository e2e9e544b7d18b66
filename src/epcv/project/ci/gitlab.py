"""Pipelines of GitLab CI."""

import re
from collections.abc import Iterator
from typing import Any

from epcv.project.ci.base import DEPLOYMENT, NOT_FOR_CHANGES, Script
from epcv.project.shell import MAY_FAIL
from epcv.project.survey import Folder, items, string, strings, table

_FILE = ".gitlab-ci.yml"
_NOT_JOBS = {"default", "include", "stages", "variables", "workflow"}
_RARE_RULE = re.compile(r"""\$CI_COMMIT_TAG *($|=~)|== *["']schedule""")
_MAX_DEPTH = 10
_MAX_LINES = 1000


def files(root: Folder) -> list[str]:
    """Return the pipeline's file, if there is one."""
    return [_FILE] if root.has(_FILE) else []


def has_jobs(root: Folder, file: str) -> bool:
    """Return whether the file can be read as a pipeline."""
    return bool(table(root.data(file)))


def scripts(root: Folder, file: str) -> Iterator[Script]:
    """Yield the script of each job, with those of the repository's files that the pipeline includes."""
    pipeline = table(root.data(file))
    for entry in items(pipeline.get("include")):
        included = (entry if isinstance(entry, str) else string(entry, "local")).lstrip("/")
        if root.has(included):
            pipeline = table(root.data(included)) | pipeline
    inherited = {key: pipeline.get(key) for key in ("services", "before_script")} | table(pipeline, "default")
    for name in pipeline:
        if not isinstance(name, str) or name.startswith(".") or name in _NOT_JOBS:
            continue
        job = inherited | _extended(pipeline, name, set())
        if not job.get("script"):
            continue
        # One shell runs both, so a `cd` in the first holds for the second.
        lines = _lines(pipeline, [job.get("before_script"), job["script"]])
        variables = {str(key): value for key, value in table(job, "variables").items() if isinstance(value, str)}
        script = Script("\n".join(lines), file, variables=variables, caveat=_caveat(job))
        script.secrets = [str(key) for key in table(job, "secrets") | table(job, "id_tokens")]
        script.has_services = bool(job.get("services"))
        yield script


def _extended(pipeline: dict[str, Any], name: str, seen: set[str]) -> dict[str, Any]:
    """Return a job with the keys of the jobs that it extends."""
    job = table(pipeline, name)
    seen.add(name)
    merged: dict[str, Any] = {}
    for parent in strings(job.get("extends")):
        if parent not in seen and len(seen) < _MAX_DEPTH:
            merged |= _extended(pipeline, parent, seen)
    return merged | job


def _lines(pipeline: dict[str, Any], script: Any) -> list[str]:
    """Return a script's lines. Anchors and `!reference` nest lists, which may even hold themselves."""
    lines = []
    pending = [script]
    for _ in range(_MAX_LINES):
        if not pending:
            break
        item = pending.pop(0)
        if isinstance(item, str):
            lines.append(item)
        elif isinstance(item, list):
            pending[:0] = item
        elif path := strings(table(item).get("!reference")):
            pending.insert(0, table(pipeline, *path[:-1]).get(path[-1]))
    return lines


def _caveat(job: dict[str, Any]) -> str:
    rules = [rule for rule in items(job.get("rules")) if string(rule, "when") != "never"]
    rare = [rule for rule in rules if string(rule, "when") == "manual" or _RARE_RULE.search(string(rule, "if"))]
    only = set(strings(job.get("only")))
    if job.get("environment") or string(job, "stage") in ("deploy", "release", "publish"):
        return DEPLOYMENT
    if string(job, "allow_failure").lower() == "true":
        return MAY_FAIL
    if string(job, "when") == "manual" or (only and only <= {"tags", "schedules"}) or (rules and rare == rules):
        return NOT_FOR_CHANGES
    return ""
