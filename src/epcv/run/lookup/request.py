"""From what a person typed to a change: an old one to continue, or a new one with its name fixed."""

import re
from dataclasses import dataclass
from pathlib import Path

from epcv.change.plan import digest
from epcv.change.state import Planning, State
from epcv.errors import PlanError, Refused
from epcv.files import read_text
from epcv.run.lookup.locate import Change, change_at, change_named, exists, key_in, request_file
from epcv.run.lookup.status import latest_state
from epcv.text import one_line, plain, slug
from epcv.workspace.git.commands import Git
from epcv.workspace.workspace import changes_folder

LONGEST_REQUEST = 500_000
RALPH_PLAN = "PLAN.md"


@dataclass(frozen=True)
class Request:
    text: str
    key: str = ""
    title: str = ""
    ticket: str = ""
    ralph: bool = False

    @property
    def heading(self) -> str:
        front = re.match(r"---\n(\w[\w -]*:.*?)\n---\n", self.text, re.DOTALL)
        titled = re.findall(r"(?mi)^title:[ \"']*(.*?)[ \"']*$", front[1]) if front else []
        body = re.sub(r"\A(?:\s*<!--.*?-->)+", "", self.text[front.end() if front else 0 :], flags=re.DOTALL)
        lines = (re.sub(r"^\s*#+\s", "", line).strip() for line in (*titled, *plain(body).splitlines()))
        return one_line(self.title or next((line for line in lines if re.search(r"\w", line)), "Change"), 80)

    @property
    def digest(self) -> str:
        return digest(*self.text.split())

    def state_for(self, change: Change) -> State:
        # A name made from "Add 3 buttons" only looks as if it began with a key.
        own_key = "" if change.name.startswith(slug(self.heading) or "/") else key_in(change.name)
        return change.new_state().model_copy(
            update={
                "key": self.key or own_key,
                "title": self.heading,
                "ticket": self.ticket,
                "request_digest": self.digest,
                "planning": Planning(ralph=self.ralph),
            }
        )


def existing_change(text: str, cwd: Path) -> Change | None:
    """The change that `text` names, if it is not a request."""
    path = cwd / text
    if text.strip() and exists(path):
        if path.is_dir():
            return change_at(path)
        if request_file(path.parent) == path and Git.find(path):
            return change_at(path.parent)
        try:
            return change_at(path) if Git.find(path) and path.name.lower() in _PLAN_FILES else None
        except PlanError:
            return None
    return change_named(text, Git.require(cwd)) if re.fullmatch(r"\S+", text) else None


# Any other file is a request, even if it holds a list of tasks.
_PLAN_FILES = ("plan.md", "prd.json", "tasks.md", "progress.md")


def read_request(text: str, cwd: Path) -> str:
    if text.strip() and exists(cwd / text) and not (cwd / text).is_dir():
        if (cwd / text).stat().st_size > 4 * LONGEST_REQUEST:
            raise Refused(f"{text} is too large for a request. The limit is {LONGEST_REQUEST:,} characters.")
        name, text = text, read_text(cwd / text)
        if text.startswith(("%PDF-", "{\\rtf")) or re.search(r"[\x00-\x06]", text):
            raise Refused(f"{name} is not a text file. Save the request as plain text or Markdown.")
    elif re.fullmatch(r"[^\s:]+\.(md|txt|rst|markdown)", text, re.IGNORECASE):
        raise Refused(f"There is no file {text}. Give a request file that exists, or the request itself in quotes.")
    if not text.strip():
        raise Refused('The request is empty. Say what you want done: epcv run "Add a --json flag"')
    if len(text) > LONGEST_REQUEST:
        raise Refused(f"The request has {len(text):,} characters. The limit is {LONGEST_REQUEST:,}.")
    return text.encode(errors="replace").decode().strip() + "\n"


def change_for(request: Request, git: Git) -> Change:
    """The same request always gives the same change."""
    if request.key and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", request.key):
        raise Refused(f"--id {request.key} cannot name a branch. Use letters, digits and hyphens, as in PAY-7.")
    words = slug(request.heading) or f"change-{request.digest[:6]}"
    name = slug(RALPH_PLAN) if request.ralph else f"{request.key}-{words}".lstrip("-")
    if taken := change_named(request.key if request.key and not request.ralph else name, git):
        if request.ticket or latest_state(taken, taken.home()).request_digest in (request.digest, ""):
            if not request.ralph or taken.store.exists() or not (git.root / RALPH_PLAN).exists():
                return taken
        elif request.ralph and not (git.root / RALPH_PLAN).exists():
            raise Refused(
                f"{RALPH_PLAN} is the plan of {taken.name}, made for another request. Continue that with `epcv run "
                f"{taken.name}`, or leave --format out. To forget it, remove {taken.store.folder} and its branch."
            )
        elif request.key and not request.ralph:
            raise Refused(
                f"{request.key} is the change {taken.name}, made for another request. Continue it with "
                f"`epcv run {request.key}`, add to it with `epcv amend {request.key} TEXT`, or give another --id."
            )
        name = name if request.ralph else f"{name}-{request.digest[:6]}"
    if request.ralph and any((git.root / file).exists() for file in (RALPH_PLAN, "STATUS.md")):
        raise Refused(f"{RALPH_PLAN} or STATUS.md exists already. Run it with `epcv batch {RALPH_PLAN}`, or move it.")
    folder = f"{changes_folder(git.root)}/{name}"
    return Change(git, name, folder, RALPH_PLAN if request.ralph else folder)
