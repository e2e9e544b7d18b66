"""From what a person typed to a change: an old one to continue, or a new one with its name fixed."""

import re
from dataclasses import dataclass
from pathlib import Path

from epcv.change.plan import digest
from epcv.change.state import Planning, State
from epcv.errors import PlanError, Refused
from epcv.files import read_text
from epcv.formats.registry import read_plan
from epcv.run.lookup.locate import Change, change_at, change_beginning_with, change_named, exists, key_in, request_file
from epcv.run.lookup.status import latest_state
from epcv.text import one_line, plain, slug
from epcv.workspace.git.commands import Git
from epcv.workspace.workspace import changes_folder

LONGEST_REQUEST = 500_000
RALPH_PLAN = "PLAN.md"
# Any other file is a request, even if it holds a list of tasks.
_PLAN_FILES = ("plan.md", "prd.json", "tasks.md", "progress.md")


@dataclass(frozen=True)
class Request:
    """What a person wants done, in their own words or a ticket's."""

    text: str
    key: str = ""
    title: str = ""
    ticket: str = ""
    ralph: bool = False

    @property
    def heading(self) -> str:
        """The title that was given, or the one in the front matter, or else the first line that has a word."""
        if self.title:
            return one_line(self.title, 80)
        for line in _title_candidates(self.text):
            line = re.sub(r"^\s*#+\s", "", line).strip()
            if re.search(r"\w", line):
                return one_line(line, 80)
        return "Change"

    @property
    def digest(self) -> str:
        """A digest of the words, whatever the space between them."""
        return digest(*self.text.split())

    def state_for(self, change: Change) -> State:
        """Return the state with which a change for this request begins."""
        own_key = key_in(change.name)
        words = slug(self.heading)
        if words and change.name.startswith(words):
            own_key = ""  # A name made from "Add 3 buttons" only looks as if it began with a key.
        return change.new_state().model_copy(
            update={
                "key": self.key or own_key,
                "title": self.heading,
                "ticket": self.ticket,
                "request_digest": self.digest,
                "planning": Planning(ralph=self.ralph),
            }
        )


def _title_candidates(text: str) -> list[str]:
    """Return the titles in the text's front matter, and then its lines after any opening comments."""
    titles = []
    front_matter = re.match(r"---\n(\w[\w -]*:.*?)\n---\n", text, re.DOTALL)
    if front_matter:
        titles = re.findall(r"(?mi)^title:[ \"']*(.*?)[ \"']*$", front_matter[1])
        text = text[front_matter.end() :]
    body = re.sub(r"\A(?:\s*<!--.*?-->)+", "", text, flags=re.DOTALL)
    return titles + plain(body).splitlines()


def existing_change(text: str, cwd: Path, *, by_prefix: bool = False) -> Change | None:
    """Return the change that `text` names, or None if it is a request."""
    path = cwd / text
    if text.strip() and exists(path):
        return _change_of_path(path)
    if not re.fullmatch(r"\S+", text):
        return None
    git = Git.require(cwd)
    change = change_named(text, git)
    if not change and by_prefix:
        return change_beginning_with(text, git)
    return change


def _change_of_path(path: Path) -> Change | None:
    """Return the change of a folder, of its request file or of a plan. Return None for any other file."""
    if path.is_dir():
        return change_at(path)
    if request_file(path.parent) == path and Git.find(path):
        return change_at(path.parent)
    if not Git.find(path) or path.name.lower() not in _PLAN_FILES:
        return None
    try:
        change = change_at(path)
        is_request = read_plan(path).capabilities.may_be_request
    except PlanError:
        return None
    if change and is_request and not change.store.exists():
        return None
    return change


def read_request(text: str, cwd: Path) -> str:
    """Return the content of the file that `text` names, or else `text` itself. Refuse it if empty or too long."""
    path = cwd / text
    if text.strip() and exists(path) and not path.is_dir():
        text = _read_request_file(path, name=text)
    elif re.fullmatch(r"[^\s:]+\.(md|txt|rst|markdown)", text, re.IGNORECASE):
        raise Refused(f"There is no file {text}. Give a request file that exists, or the request itself in quotes.")
    if not text.strip():
        raise Refused('The request is empty. Say what you want done: epcv run "Add a --json flag"')
    if len(text) > LONGEST_REQUEST:
        raise Refused(f"The request has {len(text):,} characters. The limit is {LONGEST_REQUEST:,}.")
    # An argument that was not valid UTF-8 holds surrogates, which could not be written to a file.
    return text.encode(errors="replace").decode().strip() + "\n"


def _read_request_file(path: Path, name: str) -> str:
    if path.stat().st_size > 4 * LONGEST_REQUEST:  # A character takes up to four bytes.
        raise Refused(f"{name} is too large for a request. The limit is {LONGEST_REQUEST:,} characters.")
    text = read_text(path)
    if text.startswith(("%PDF-", "{\\rtf")) or re.search(r"[\x00-\x06]", text):
        raise Refused(f"{name} is not a text file. Save the request as plain text or Markdown.")
    return text


def change_for(request: Request, git: Git) -> Change:
    """Return the change for this request, old or new. The same request always gives the same change."""
    if request.key and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", request.key):
        raise Refused(f"--id {request.key} cannot name a branch. Use letters, digits and hyphens, as in PAY-7.")
    if request.ralph:
        return _ralph_change(request, git)
    words = slug(request.heading) or f"change-{request.digest[:6]}"
    name = f"{request.key}-{words}".lstrip("-")
    taken = change_named(request.key or name, git)
    if taken:
        if _is_for(request, taken):
            return taken
        if request.key:
            raise Refused(
                f"{request.key} is the change {taken.name}, made for another request. Continue it with "
                f"`epcv run {request.key}`, add to it with `epcv amend {request.key} TEXT`, or give another --id."
            )
        name = f"{name}-{request.digest[:6]}"
    folder = f"{changes_folder(git.root)}/{name}"
    return Change(git, name, folder, folder)


def _ralph_change(request: Request, git: Git) -> Change:
    """Return the change whose plan is PLAN.md. A repository can have only one, and a person's is never overwritten."""
    name = slug(RALPH_PLAN)
    has_plan = (git.root / RALPH_PLAN).exists()
    taken = change_named(name, git)
    if taken:
        if _is_for(request, taken):
            if taken.store.exists() or not has_plan:
                return taken
        elif not has_plan:
            raise Refused(
                f"{RALPH_PLAN} is the plan of {taken.name}, made for another request. Continue that with `epcv run "
                f"{taken.name}`, or leave --format out. To forget it, remove {taken.store.folder} and its branch."
            )
    if has_plan or (git.root / "STATUS.md").exists():
        raise Refused(f"{RALPH_PLAN} or STATUS.md exists already. Run it with `epcv batch {RALPH_PLAN}`, or move it.")
    return Change(git, name, f"{changes_folder(git.root)}/{name}", RALPH_PLAN)


def _is_for(request: Request, change: Change) -> bool:
    """Return whether the request continues this change. A ticket's does, even if its text has been edited since."""
    if request.ticket:
        return True
    return latest_state(change, change.home()).request_digest in (request.digest, "")
