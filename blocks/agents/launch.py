"""Starting an agent's program, and saying how it ended."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from epcv.blocks.agents.base import AgentCall, AgentFailure
from epcv.config.agent import AgentSettings
from epcv.config.model import CONFIG_FILE
from epcv.text import clip, plain
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Result, Timeout
from epcv.workspace.process.sandbox import Access

OUTPUT_LIMIT = 16 * 2**20
# Generous, because some agents print nothing while a test suite runs.
IDLE_TIMEOUT = 900.0


def locate(command: Sequence[str], workspace: Path, checkout: Path) -> list[str] | None:
    """Return the command as it runs in `workspace`, or None if its program cannot be found.

    A worktree lacks ignored files, so a relative path that only the user's checkout has is taken from there.
    """
    program, *arguments = command
    if os.sep in program:
        program = str(workspace / _from_checkout(os.path.expanduser(program), workspace, checkout))
    if "\0" in program or not shutil.which(program):
        return None
    return [program, *(_from_checkout(argument, workspace, checkout) for argument in arguments)]


def _from_checkout(word: str, workspace: Path, checkout: Path) -> str:
    """Point a path, or the path in `--option=path`, at the user's checkout if the workspace lacks it."""
    prefix = ""
    path = word
    if word.startswith("-"):
        option, sign, path = word.partition("=")
        prefix = option + sign
    # A bare word that names a folder, like `build` in `npm run build`, is seldom meant as a path.
    exists = os.path.exists if os.sep in path else os.path.isfile
    if path and not os.path.lexists(workspace / path) and exists(checkout / path):
        return f"{prefix}{checkout / path}"
    return word


def access_for(call: AgentCall, settings: AgentSettings, *own: Path) -> Access:
    """Return what the agent may write when the sandbox is on."""
    named = (call.checkout / os.path.expanduser(path) for path in settings.writable)
    return Access(call.workspace, read_only=not call.role.writes, writable=(*own, *named))


def could_not_start(result: Result) -> bool:
    """Return whether exit code 127 came from the runner, and not from a program that did start."""
    return result.exit_code == 127 and result.seconds == 0


def exit_message(*streams: str) -> str:
    """Return what a failed program printed, shortened and without secrets."""
    parts = []
    for stream in streams:
        text = mask(plain(clip(stream, 20_000))).strip()
        if text:
            parts.append(clip(text, 1500))
    return "\n".join(parts) or "It printed nothing."


def timeout_failure(which: Timeout, total: float, idle: float | None) -> AgentFailure:
    """Return the failure for a time-out, which names the setting that raises the limit."""
    if which == "idle":
        what = f"was silent for {idle:g} seconds"
        key = "idle_timeout"
    else:
        what = f"did not finish within {total:g} seconds"
        key = "timeout"
    return AgentFailure("timeout", f"The agent {what} (`{key}` under [agent] in {CONFIG_FILE}).")
