"""A state machine over the workspace: whatever tasks do and however they end, no byte of the user's is lost.

A person makes files and links, untracked or ignored. Tasks write at the same few paths, so files meet folders. After
each step, each of the person's files is in the checkout, or in a place that epcv's output has named.
"""

import contextlib
import hashlib
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import ClassVar

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from epcv.errors import Refused
from epcv.run import steering
from epcv.run.lookup.locate import find_change
from tests.run import bare
from tests.run.conftest import Shop
from tests.support.project import KEY, wait_for

pytestmark = pytest.mark.slow

IGNORE_RULES = "deps/\n*.ign\n"
PATHS = ["notes", "notes/a", "notes/a/b", "deps", "deps/lib", "x.ign", "x.ign/a", "shop/extra"]
paths = st.sampled_from(PATHS)
user_files = st.lists(st.tuples(paths, st.sampled_from(["file", "file", "link"])), max_size=3)
edits = st.lists(st.tuples(paths, st.sampled_from(["file", "file", "append", "link", "delete"])), max_size=3)
git_tricks = st.sampled_from(
    [
        ":",
        ":",
        "git clean -fdq",
        "git add -A; git commit -qm Agent",
        "echo > .gitignore",
        "echo > .gitignore; git add -A; git commit -qm Agent",
        "echo notes >> .gitignore",
    ]
)
jobs = st.sampled_from([1, 2])
# Where a run is killed: by its agent, or at the nth call of a method.
KILLS = [
    None,
    "epcv.workspace.guard:Guard._put_back 2",
    "epcv.workspace.snapshots:Snapshots._check_out 1",
    "epcv.run.commits:Commits._move_branch 1",
    "epcv.run.commits:Commits._conclude 1",
]


def overlap(one, other):
    return PurePosixPath(one).is_relative_to(other) or PurePosixPath(other).is_relative_to(one)


def as_shell(path, kind):
    """Return a command that makes one edit, and first removes whatever is in its way."""
    parents = [str(parent) for parent in reversed(PurePosixPath(path).parents[:-1])]
    steps = [f"{{ [ -d {parent} ] && [ ! -L {parent} ] || rm -f {parent}; }}" for parent in parents]
    if kind == "append":
        return "; ".join([*steps, f"[ -f {path} ] && [ ! -L {path} ] && echo work >> {path}"])
    steps.append(f"rm -rf {path}")
    if kind != "delete":
        steps.append(f"mkdir -p {PurePosixPath(path).parent}")
        steps.append(f"ln -s shop {path}" if kind == "link" else f"echo work $TASK > {path}")
    return "; ".join(steps)


def contents_under(place):
    """Yield the text of each file and the target of each link, at or below a place. Git's own folder is left out."""
    if place.is_symlink():
        yield os.readlink(place)
    elif place.is_file():
        yield place.read_text(errors="replace")
    elif place.is_dir():
        for child in place.iterdir():
            if child.name != ".git":
                yield from contents_under(child)


class Checkout(RuleBasedStateMachine):
    template: Shop
    numbers = itertools.count()
    seen: ClassVar = Counter()

    def __init__(self):
        super().__init__()
        self.root = self.template.scratch / f"example-{next(self.numbers)}"
        shutil.copytree(self.template.root, self.root, symlinks=True)
        self.listener = bare.Listener()
        self.users = []

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.root, capture_output=True, text=True).stdout

    def is_free(self, path):
        file = self.root / path
        parents = [self.root / parent for parent in PurePosixPath(path).parents[:-1]]
        if any(parent.is_symlink() or parent.is_file() for parent in parents):
            return False
        return not os.path.lexists(file) and not self.git("ls-files", "--", path)

    def as_users(self, path, kind):
        """Return a command that makes a file of the user's, with a text that nothing else has."""
        text = f"mine-{next(self.numbers)}-"
        self.users.append(text)
        file = shlex.quote(str(self.root / path))
        make = f"ln -s {text} {file}" if kind == "link" else f"printf {text} > {file}"
        return f'mkdir -p "$(dirname {file})"; {make}'

    def agent(self, edits, trick, jobs):
        """In a person's checkout, nothing can save the ignored files that an agent itself removes."""
        ignored = self.git("ls-files", "--others", "--ignored", "--exclude-standard").split() if jobs == 1 else []
        allowed = [(path, kind) for path, kind in edits if not any(overlap(path, other) for other in ignored)]
        return "; ".join([*(as_shell(path, kind) for path, kind in allowed), trick])

    @contextlib.contextmanager
    def refusals_allowed(self):
        try:
            yield
        except Refused as refusal:
            self.listener.warn(str(refusal))
            self.seen["refused"] += 1

    @initialize(files=user_files)
    def begin(self, files):
        self.user_writes(files)

    @rule(files=user_files)
    def user_writes(self, files):
        for path, kind in files:
            if self.is_free(path):
                subprocess.run(self.as_users(path, kind), shell=True, check=True)

    @rule(edits=edits, trick=git_tricks, jobs=jobs, ending=st.sampled_from(["land", "land", "fail"]), meanwhile=paths)
    def task_ends(self, edits, trick, jobs, ending, meanwhile):
        agent = self.agent(edits, trick, jobs)
        has_held_work = any(record.work for record in self.records())
        if jobs > 1 and self.is_free(meanwhile) and not has_held_work:
            agent += f"; {self.as_users(meanwhile, 'file')}"
            promised = self.users.pop()
        else:
            promised = None
        with self.refusals_allowed():
            bare.work(self.root, agent, steps=1, ending=ending, listener=self.listener, jobs=jobs)
            self.users += [promised] if promised else []
            self.seen[f"{ending} with {jobs}"] += 1

    @rule(edits=edits, trick=git_tricks, jobs=jobs, files=user_files, stash=st.booleans())
    def task_is_stopped(self, edits, trick, jobs, files, stash):
        """Its work is held. The person writes, and then stashes it or leaves it for the next run."""
        with self.refusals_allowed():
            agent = self.agent(edits, trick, jobs)
            bare.work(self.root, agent, steps=1, ending="hold", listener=self.listener, jobs=jobs)
            self.user_writes(files)
            change = find_change(KEY, self.root)
            for task, record in change.store.read().tasks.items():
                if record.work and stash:
                    steering.reset_task(change, task, "a person", "", False, self.listener.warn)
                    self.seen["stash"] += 1

    @rule(edits=edits, trick=git_tricks, jobs=jobs, at=st.sampled_from(KILLS), files=user_files)
    def run_is_killed(self, edits, trick, jobs, at, files):
        """The person writes before the next run, which tidies up."""
        agent = self.agent(edits, trick, jobs) + ("" if at else "; kill -9 $PPID; sleep 60")
        asked = json.dumps({"agent": agent, "steps": 1, "jobs": jobs, "at": at})
        done = subprocess.run([sys.executable, bare.__file__, asked], cwd=self.root, capture_output=True, text=True)
        assert done.returncode in (0, -9) or "epcv.errors.Refused" in done.stderr, done.stderr
        self.listener.heard += done.stdout
        self.seen[f"kill with {jobs}"] += done.returncode == -9
        records = list((self.root / ".git/epcv").glob("*/processes/*"))
        wait_for(lambda: all((folder / "died").exists() for folder in records), "the watchdog")
        time.sleep(0.03)  # File times are coarser than the clock.
        self.user_writes(files)
        with self.refusals_allowed(), bare.opened(self.root, self.listener):
            pass

    def records(self):
        store = find_change(KEY, self.root).store
        return store.read().tasks.values() if store.exists() else []

    @invariant()
    def every_byte_is_on_disk_or_saved_and_named(self):
        on_disk = "\n".join(contents_under(self.root))
        missing = [text for text in self.users if text not in on_disk]
        if not missing:
            return
        heard = self.listener.heard
        places = re.findall(r"mv -i (\S+)", heard)
        set_aside = "\n".join(text for place in places for text in contents_under(Path(place)))
        commits = re.findall(r"refs/epcv/[\w/-]+|(?<=git stash apply )\w+", heard)
        saved = "".join(self.git("ls-tree", "-r", commit) for commit in set(commits))
        for text in missing:
            blob = hashlib.sha1(f"blob {len(text)}\0{text}".encode()).hexdigest()
            assert text in set_aside or blob in saved, f"{text} is lost. The output was:\n{heard}"
            self.seen["saved"] += 1

    @invariant()
    def nothing_of_the_users_is_committed(self):
        assert "mine-" not in self.git("log", "--patch", "--branches", "--", ":!.agents")


# Read now, because the tests run in an empty environment. For a longer search, set them.
EXAMPLES = int(os.environ.get("EXAMPLES", 14))
SEED = int(os.environ.get("SEED", 1))


def test_no_byte_of_the_users_is_lost(shop):
    shop.write(".gitignore", IGNORE_RULES)
    shop.write_plan(8)
    Checkout.template = shop
    limits = settings(
        max_examples=EXAMPLES,
        stateful_step_count=6,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    machine = seed(SEED)(Checkout)
    run_state_machine_as_test(machine, settings=limits)
    print(Checkout.seen)
    reached = {"land with 1", "land with 2", "fail with 1", "fail with 2", "kill with 1", "kill with 2", "stash"}
    assert {*reached, "saved"} <= {name for name, count in Checkout.seen.items() if count}
