"""The rules that work must pass before a verifier sees it.

`examine.py` applies the rules in `rules/` to an `Attempt`. Most rules are built from two primitives:

- `classify(path)` says what kind of file a path is.
- `attempt.with_files(...)` makes a variant of the work, and `still_passes(...)` runs a check, proof or hook on it.

`checks/` runs the project's commands, and `originals/` finds the earlier form of its tests, hooks and proof scripts.
"""
