"""The built-in agent's tools. Their docstrings are what the model reads."""

import functools
import os
import shutil
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from epcv.blocks.agents.base import AgentCall
from epcv.files import write_atomically
from epcv.paths import matching
from epcv.roles.permissions import Rules
from epcv.roles.shell import refused_command
from epcv.text import clip, plain
from epcv.workspace.process.runner import Result
from epcv.workspace.process.sandbox import Access

OUTPUT_LIMIT = 30_000
LARGEST_FILE = 20 * 2**20
LONGEST_LINE = 2000
_SEARCH_SECONDS = 60
_LONGEST_COMMAND = 1800


class Toolbox:
    """The tools of one call, limited to its workspace and to its role's permissions."""

    def __init__(self, call: AgentCall, access: Access, withheld: Iterable[str]) -> None:
        """`withheld` names the variables that the shell must not see."""
        self.stop = threading.Event()
        self._call = call
        self._root = call.workspace.resolve()
        self._permissions = call.role.permissions
        self._env = {**call.env, **{name: "" for name in withheld if name in os.environ}}
        self._access = access
        self._busy = threading.Lock()

    def permitted(self) -> list[Callable[..., str]]:
        """Return the tools that the role may use."""
        tools: list[tuple[Callable[..., str], Rules]] = [
            (self.read, self._permissions.read),
            (self.glob, self._permissions.glob),
            (self.grep, self._permissions.grep),
            (self.edit, self._permissions.edit),
            (self.write, self._permissions.edit),
            (self.shell, self._permissions.bash),
        ]
        return [self._as_tool(tool) for tool, rules in tools if rules.usable]

    def wait_until_idle(self) -> None:
        """Return once no tool is running."""
        with self._busy:
            pass

    def read(self, path: str, offset: int = 1, limit: int = 1000) -> str:
        """Read a text file, with line numbers.

        Args:
            path: The file.
            offset: The first line to show, counted from 1.
            limit: The most lines to show.
        """
        lines = _content(self._file(path, self._permissions.read)).removesuffix("\n").split("\n")
        first = max(offset, 1)
        shown = []
        size = 0
        for number, line in enumerate(lines[first - 1 :][: max(limit, 1)], first):
            if size > OUTPUT_LIMIT - 2 * LONGEST_LINE:
                break
            text = _shortened(line.removesuffix("\r"))
            shown.append(f"{number}\t{text}")
            size += len(shown[-1]) + 1
        following = first + len(shown)
        if not shown or following <= len(lines):
            shown.append(f"[The file has {len(lines)} lines. The next is {min(following, len(lines))}.]")
        return "\n".join(shown)

    def glob(self, pattern: str) -> str:
        """List the files that match a pattern. Files that git ignores are left out.

        Args:
            pattern: In .gitignore syntax, such as `*.py`, `src/**/test_*` or `docs/`.
        """
        listing = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
        listed = [name for name in listing.split("\0") if name]
        names = set(matching([self._from_root(pattern)], listed))
        existing = sorted(name for name in names if os.path.lexists(self._root / name))
        return "\n".join(existing) or "No file matches."

    def grep(self, pattern: str, path: str = ".") -> str:
        """Find the lines that match a regular expression. Files that git ignores are left out.

        Args:
            pattern: A Perl-style regular expression.
            path: A file, a folder or a pattern such as `*.py` to search in.
        """
        options = ["-z", "-n", "-I", "--no-color", "--no-column", "--untracked"]
        search = [*options, "-e", pattern, "--", self._from_root(path)]
        found = self._git("grep", "-P", *search)
        if found.exit_code > 1 and "USE_LIBPCRE" in found.stderr:
            found = self._git("grep", "-E", *search)
        if found.exit_code > 1:
            raise ValueError(found.stderr.strip())
        shown = []
        for line in found.stdout.split("\n"):
            fields = line.split("\0", 2)  # The file, the line's number and its text.
            if len(fields) == 3 and _allows(self._permissions.read, fields[0]):
                shown.append(_shortened(":".join(fields)))
        return "\n".join(shown) or "No line matches."

    def edit(self, path: str, old: str, new: str, every: bool = False) -> str:
        """Replace text in a file.

        Args:
            path: The file.
            old: The exact text to replace, without line numbers. It must occur once, unless `every` is set.
            new: What takes its place.
            every: Replace all occurrences.
        """
        file = self._file(path, self._permissions.edit)
        text = _content(file)
        if "\r\n" in text and text.count("\r\n") == text.count("\n"):
            old = _with_crlf(old)
            new = _with_crlf(new)
        count = text.count(old) if old else 0
        if not count:
            raise ValueError(f"{path} does not contain that text. Read the file again, and copy the text exactly.")
        if count > 1 and not every:
            raise ValueError(f"That text occurs {count} times in {path}. Give more of it, or set `every`.")
        write_atomically(file, text.replace(old, new).encode(errors="surrogateescape"))
        return f"Replaced {count} in {path}."

    def write(self, path: str, content: str) -> str:
        """Create a file, with its folders, or replace all of it.

        Args:
            path: The file.
            content: Its whole text.
        """
        write_atomically(self._file(path, self._permissions.edit), content.encode())
        return f"Wrote {path}."

    def shell(self, command: str, timeout: int = 600) -> str:
        """Run a shell command at the repository's root. Whatever it leaves running is ended when it returns.

        Args:
            command: The command. It gets no input.
            timeout: Seconds before it is ended.
        """
        if refused := refused_command(command, self._permissions.bash):
            raise ValueError(f"The {self._call.role.name} may not run: {refused}")
        seconds = min(max(timeout, 1), _LONGEST_COMMAND)
        result = self._call.runner.run(
            [shutil.which("bash") or "/bin/sh", "-c", command],
            cwd=self._call.workspace,
            timeout=seconds,
            env=self._env,
            access=self._access,
            limit=OUTPUT_LIMIT - 1000,
            stop=self.stop,
        )
        ending = f"Ended after {seconds} seconds." if result.timed_out else f"Exit code {result.exit_code}."
        return f"{plain(result.stdout).rstrip()}\n{ending}".lstrip()

    def _as_tool(self, tool: Callable[..., str]) -> Callable[..., str]:
        """Wrap a method so that its failure becomes an answer, which the model can act on."""

        @functools.wraps(tool)
        def answer(*arguments: object, **named: object) -> str:
            with self._busy:
                try:
                    text = "The call has ended." if self.stop.is_set() else tool(*arguments, **named)
                except (OSError, ValueError) as error:
                    text = f"Error: {error}"
            return clip(text, OUTPUT_LIMIT).encode(errors="replace").decode()

        return answer

    def _file(self, path: str, rules: Rules) -> Path:
        """Resolve a path, or raise ValueError unless it is a file of the workspace that `rules` allow.

        Links are followed first, so that none leads out of the workspace, into .git or round a rule.
        """
        file = Path(os.path.realpath(self._root / path))
        if not file.is_relative_to(self._root):
            raise ValueError(f"{path} is outside the repository.")
        relative = file.relative_to(self._root)
        if ".git" in (part.lower() for part in relative.parts):
            raise ValueError(f"{path} is git's own.")
        if not _allows(rules, relative.as_posix()):
            raise ValueError(f"The {self._call.role.name}'s permissions do not cover {path}.")
        if file.is_symlink() or (file.exists() and not file.is_file()):
            raise ValueError(f"{path} is not a regular file.")
        return file

    def _from_root(self, pattern: str) -> str:
        return pattern.removeprefix(f"{self._call.workspace}/").removeprefix("./") or "."

    def _git(self, *arguments: str) -> Result:
        # Not epcv's own git wrapper: the model's pattern could run for ever, and this has a time-out.
        result = self._call.runner.run(
            ["git", *arguments],
            cwd=self._root,
            timeout=_SEARCH_SECONDS,
            separate_stderr=True,
            limit=64 * 2**20,
            stop=self.stop,
        )
        if result.timed_out:
            raise ValueError("The search took too long. Narrow it.")
        return result


def _allows(rules: Rules, path: str) -> bool:
    # With a leading slash as well, so that `**/*.key` covers the root.
    return rules.allows(path, f"/{path}")


def _content(file: Path) -> str:
    if file.stat().st_size > LARGEST_FILE:
        raise ValueError(f"{file.name} is too large to open. Search it instead.")
    data = file.read_bytes()
    if b"\0" in data:
        raise ValueError(f"{file.name} is not text.")
    # Bytes of another encoding pass through an edit unchanged.
    return data.decode(errors="surrogateescape")


def _with_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")


def _shortened(line: str) -> str:
    if len(line) <= LONGEST_LINE:
        return line
    return f"{line[:LONGEST_LINE]} [… the line goes on]"
