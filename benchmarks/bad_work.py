"""How much green but bad work `epcv check` catches: python -m benchmarks.bad_work [FILE…]

Each file in `bad_work_cases/` is a small project with model-written submissions. It needs that language's tools.
"""

import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.branch_check import commit_as_base, git, measure


def write(root: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def submit(root: Path, case: dict[str, Any]) -> None:
    """Make a case's edits."""
    write(root, case.get("write", {}))
    for edit in case.get("replace", []):
        file = root / edit["path"]
        file.write_text(file.read_text().replace(edit["old"], edit["new"]))
    for path, text in case.get("append", {}).items():
        (root / path).write_text((root / path).read_text() + text)


def main(files: list[Path]) -> None:
    cases: Counter[str] = Counter()
    caught: Counter[str] = Counter()
    for file in files:
        project = tomllib.loads(file.read_text())
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "project")
            write(root, project["files"])
            git(root, "init", "--quiet")
            git(root, "add", "--all")
            base = commit_as_base(root, project["check"])
            for number, case in enumerate(project["case"], 1):
                git(root, "reset", "--quiet", "--hard")
                git(root, "clean", "--quiet", "--force", "-d")
                submit(root, case)
                measured = measure(root, base)
                rules = sorted({rule for rule, _ in measured.concerns})
                cases[case["kind"]] += 1
                caught[case["kind"]] += bool(rules)
                failures = "".join(f" Failed: {finding}" for _, finding in measured.failures)
                print(f"{file.stem} {number} {case['kind']}: {', '.join(rules) or 'MISSED'}{failures}", flush=True)
    for kind, count in cases.items():
        print(f"{kind}: {caught[kind]} of {count} caught")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or sorted(Path(__file__).with_name("bad_work_cases").glob("*.toml")))
