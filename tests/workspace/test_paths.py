"""One matcher reads a path however it is spelled."""

from pathlib import Path

import pytest

from epcv.paths import can_match, fixed_start, is_listed, matching, normal_pattern

FILES = ["local.ini", "conf/local.ini", "conf/db/live.ini", "#notes", "app/[id]/page.tsx"]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("local.ini", ["local.ini", "conf/local.ini"]),
        *((spelled, ["local.ini"]) for spelled in ("./local.ini", ".\\local.ini", " /local.ini ", "conf/../local.ini")),
        *((spelled, ["conf/local.ini"]) for spelled in ("conf//local.ini", "conf/./local.ini", "conf\\*.ini")),
        *((spelled, FILES[1:3]) for spelled in ("./conf", "./conf/", "conf\\**", "conf\\")),
        ("\\#notes", ["#notes"]),
        ("app/\\[id\\]/", ["app/[id]/page.tsx"]),
        ("./", FILES),
        ("../local.ini", []),
    ],
)
def test_spellings(pattern, matched):
    assert matching([pattern], FILES) == matched
    assert all(path.startswith(fixed_start(pattern)) for path in matched)


def test_an_exception_and_an_absolute_path_are_read_alike():
    assert matching(["*.ini", "!./local.ini"], FILES) == FILES[1:3]
    assert normal_pattern("/srv/shop/conf/*.ini", Path("/srv/shop")) == "/conf/*.ini"


def test_what_can_match_nothing_is_known():
    assert [can_match(pattern) for pattern in ("../shared", "~/.ssh", "a/\\", "./a")] == [False, False, False, True]


def test_a_tasks_list_names_files_folders_and_globs():
    entries = ["`./app/[id]/page.tsx`", "conf\\db\\", "/srv/shop/loc*.ini"]
    listed = [path for path in FILES if is_listed(entries, path, Path("/srv/shop"))]
    assert listed == ["local.ini", "conf/local.ini", "conf/db/live.ini", "app/[id]/page.tsx"]
