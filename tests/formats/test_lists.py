"""Protected paths, proofs and checks: all that a list marks as one, and nothing that it only mentions."""

import pytest

from epcv.formats.registry import read_plan
from tests.formats.samples import task_file, write


@pytest.mark.parametrize(
    ("section", "paths"),
    [
        ("- till/a.py, till/b.py and `till/c.py`", "till/a.py till/b.py till/c.py"),
        ("- Anything under `config/`\n- All existing tests in tests/old/.", "config/ tests/old/"),
        ("- The `migrations/` folder\n- The `dist` and `build` directories", "migrations/ dist build"),
        ("- vendor\n- dist, build (generated)\n- `target` - built", "vendor dist build target"),
        ("- **Lock files**: `a.lock`, `b.lock`\n- Generated code (`gen/`)", "a.lock b.lock gen/"),
        ("Do not edit `a/` or `b/`.\n```\nc/\n```", "a/ b/ c/"),
        ("- `./lib/x.py`\n- `till\\win.py`\n- **/*.snap\n- **till/b.py**", "/lib/x.py till/win.py **/*.snap till/b.py"),
        ("- `old.py`, use `new.py` instead\n- The `old/` folder (see `new/`)", "old.py old/"),
        ("- `old.py`\n\nChange these instead:\n- `new.py`", "old.py"),
        ("- The old client: use `new.py`\n- Legacy code (new code goes in `v2/`)\n- Put new code in `v2/`", ""),
        ("- Old client: `new.py` replaces it\n- Anything outside `till/`\n- Use `new.py` instead", ""),
        ("- The public API of `till/api.py`\n- The `Till.sum` method\n- Function names (`till/api.py`)", ""),
        ("- None\n- nothing\n- N/A\n- The public API\n- existing behaviour", ""),
    ],
)
def test_do_not_touch(tmp_path, section, paths):
    write(tmp_path, {"03-tasks-01-x.md": task_file(1), "03-tasks-00-READBEFORE.md": f"## Do not touch\n\n{section}\n"})
    assert read_plan(tmp_path).do_not_touch == tuple(paths.split())


@pytest.mark.parametrize(
    ("section", "proof"),
    [
        ("    # both\n    till sum 1\n\n    till tax 2", ("till sum 1", "till tax 2")),
        ("`till sum 1`\n`till tax 2`", ("till sum 1", "till tax 2")),
        ("Run:\n`till sum 1`\n\nIt prints:\n\n    1", ("till sum 1",)),
        ("    $ till sum 1\n    1\n\nExpected:\n\n`1`", ("till sum 1",)),
        ("- `till sum 1`\n\n    which adds up", ("till sum 1",)),
        ("Look at the total in\n`receipt.txt`\nand compare it.", ()),
    ],
)
def test_a_proof_without_a_fence(tmp_path, section, proof):
    write(tmp_path, {"03-tasks-01-x.md": task_file(1, more=f"\n## Proof\n\n{section}\n")})
    assert read_plan(tmp_path).tasks[0].proof == proof


@pytest.mark.parametrize(
    ("item", "checks"),
    [
        ("`make test` - unit tests only", ("make test",)),
        ("`make lint` (fails if a file is unformatted)", ("make lint",)),
        ("`make lint` (runs `ruff` and `mypy`)", ("make lint",)),
        ("`make e2e` must pass", ("make e2e",)),
        ("`make a` and `make b` should both succeed", ("make a", "make b")),
        ("`make e2e` (only if Docker is up)", ()),
        ("`make e2e` must pass if the UI changed", ()),
        ("`make ios` - macOS only", ()),
        ("`npm test` (in `web/`)", ()),
        ("`test_sum` must pass", ()),
        ("`npm start` shows the till", ()),
    ],
)
def test_a_ralphex_check_with_a_remark(tmp_path, item, checks):
    text = f"## Validation Commands\n- {item}\n\n### Task 1: Sum\n- [ ] a\n"
    assert read_plan(write(tmp_path, {"till.md": text})).checks == checks
