"""Trees are compared and grafted without a git command each time, so git itself is the judge of both."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epcv.errors import GitError
from epcv.workspace.file_entries import FileEntries
from epcv.workspace.git.commands import Git, nul_separated

NAMES = st.sampled_from(["a", "a.b", "é 1", "-x", "new\nline", "tab\t"])
FILES = st.dictionaries(
    st.lists(NAMES, min_size=1, max_size=3).map("/".join), st.sampled_from(["100644", "100755", "120000"])
)


@pytest.fixture(scope="module", params=["sha1", "sha256"])
def git(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("trees")
    subprocess.run(["git", "init", "--quiet", f"--object-format={request.param}", root], check=True)
    return Git(root)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(FILES, FILES)
def test_changes_agree_with_git_and_graft_undoes_them(git, first, second):
    blob = git("hash-object", "-w", "--stdin")
    before = git.graft(None, {path: (mode, blob) for path, mode in first.items()})
    after = git.graft(None, {path: (mode, blob) for path, mode in second.items()})
    changes = git.changes(before, after)
    fields = git.paths("diff-tree", "-r", "-z", "--no-renames", before, after)
    theirs = {path: head[1:].split()[:4] for head, path in zip(fields[::2], fields[1::2], strict=True)}
    assert {c.path: [c.old_mode, c.new_mode, c.old_blob, c.new_blob] for c in changes} == theirs
    assert git.graft(before, {change.path: change.entry for change in changes}) == after


def test_a_wide_tree_is_the_one_that_git_would_make(git):
    blob = git("hash-object", "-w", "--stdin")
    files = {f"{name}{n}{end}": ("100644", blob) for n in range(40) for name in "aé" for end in ("/x", ".x", "0\n")}
    files |= {"run": ("100755", blob), "link": ("120000", blob), "m": ("160000", blob), "m.x": ("100644", blob)}
    files[os.fsdecode(b"\xff")] = ("100644", blob)
    rows = (f"{mode} {oid}\t{path}" for path, (mode, oid) in files.items())
    git("update-index", "-z", "--index-info", stdin=nul_separated(rows))
    assert git.graft(None, files) == git("write-tree")


def test_a_file_is_hashed_again_only_once_it_has_changed(git, tmp_path, monkeypatch):
    monkeypatch.setattr("epcv.workspace.file_entries.SETTLING_NS", -(10**9))
    entries = FileEntries(tmp_path / "index")
    file = git.root / "task.md"
    for text in ("One", "Another"):
        file.write_text(text)
        expected = {"task.md": ("100644", git("hash-object", "task.md")), "absent": None}
        assert entries.of(git, expected) == expected
    monkeypatch.setattr(git, "execute", lambda *_, **__: pytest.fail("Hashed again"))
    assert entries.of(git, expected) == expected
    file.unlink()
    assert entries.of(git, expected) == dict.fromkeys(expected)


def test_a_missing_tree_is_an_error_that_passes(git):
    with pytest.raises(GitError, match="missing"):
        git.listing("1" * len(git.empty_tree))
    assert git.listing(git.empty_tree) == {}
