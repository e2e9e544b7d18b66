"""The part of a CI job's log that shows why it failed."""

import re

from epcv.blocks.service import Api
from epcv.errors import ServiceError
from epcv.text import clip, plain
from epcv.workspace.masking import mask

LOG_LIMIT = 6000
_LINE_LIMIT = 1000
_FIRST_ERROR_ROOM = 1500
# GitLab's timestamps are followed by the number and kind of the stream.
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z(?: [0-9a-f]{2}[OE][ +]| |$)")
_SECTION = re.compile(r"section_(?:start|end):\d+:[\w.-]+(?:\[[^\]]*\])?\r?")
_MARKER = re.compile(r"^(?:##\[(?:group|endgroup|command|section)\]|::(?:group|endgroup)::)")
_STEP = re.compile(r"##\[group\]Run |section_start:\d+:(?:step|build)_script")
_ERROR = "##[error]"
_STEP_FAILED = "##[error]Process completed with exit code"
_CLEAN_UP = re.compile(r"^Post job cleanup|section_start:\d+:(?:after_script|upload_artifacts|archive_cache|cleanup_)")
_LOOKS_LIKE_ERROR = re.compile(r"(?i)\b(?:error|failed|failure|panic|traceback)\b")


def failure_log(api: Api, path: str) -> str:
    """Download a job's log, and return its excerpt. It is empty if the log has expired or cannot be reached."""
    try:
        return excerpt(api.download(path))
    except ServiceError:
        return ""


def excerpt(log: str) -> str:
    """Return the output of the step that failed, as masked plain text of about `LOG_LIMIT` characters at most."""
    lines = [_TIMESTAMP.sub("", line) for line in log.split("\n")]
    shown = [_as_shown(line) for line in _failing_step(lines)]
    # Secrets are masked before any cut, which could leave half of one.
    text = mask("\n".join(line for line in shown if line))
    text = "\n".join(clip(line, _LINE_LIMIT) for line in text.split("\n"))
    if len(text) <= LOG_LIMIT:
        return text
    end = _last_lines(text, LOG_LIMIT - _FIRST_ERROR_ROOM)
    earlier = text[: -len(end)]
    # The first error often causes those after it.
    error = _LOOKS_LIKE_ERROR.search(earlier)
    start = earlier.rfind("\n", 0, error.start()) + 1 if error else 0
    beginning = earlier[start : start + _FIRST_ERROR_ROOM].rpartition("\n")[0]
    return f"{beginning}\n[…]\n{end}"


def _failing_step(lines: list[str]) -> list[str]:
    """Return the lines of the step that failed. In a log without steps, that is all before the clean-up."""
    end = next((number for number, line in enumerate(lines) if _CLEAN_UP.search(line)), len(lines))
    errors = [number for number, line in enumerate(lines) if line.startswith(_ERROR)]
    exits = [number for number in errors if lines[number].startswith(_STEP_FAILED)]
    # A step that fails may be one that is allowed to, and a step that passes may print errors.
    if exits or errors:
        end = (exits or errors)[-1] + 1
    starts = [number for number in range(end) if _STEP.search(lines[number])]
    start = starts[-1] if starts else 0
    # GitLab names a time-out or a runner's fault only after its clean-up.
    verdict = [line for line in lines[end:] if "ERROR: Job failed" in line]
    return lines[start:end] + verdict


def _as_shown(line: str) -> str:
    """Return a line without markers and colours. Of a progress bar, only its last state is left."""
    last_state = _SECTION.sub("", line).rstrip("\r").rpartition("\r")[2]
    return _MARKER.sub("", plain(last_state)).replace(_ERROR, "Error: ").rstrip()


def _last_lines(text: str, limit: int) -> str:
    return text[-limit:].partition("\n")[2]
