"""Make a check's Python import from the copy of a checkout what an editable install would import from the checkout.

That Python loads this file as `sitecustomize`. It may be an old one, and does not have epcv.
"""

import importlib.machinery
import importlib.util
import os
import sys


def _in_copy(path: str) -> str:
    checkout = os.environ["EPCV_CHECKOUT"]
    copy = os.environ["EPCV_CHECKOUT_COPY"]
    if not os.path.isabs(path):
        return path
    real = os.path.join(os.path.realpath(path), "")
    if real.startswith(os.path.join(copy, "")) or not real.startswith(os.path.join(checkout, "")):
        return path
    return os.path.normpath(copy + real[len(checkout) :])


class _RedirectingFinder:
    """Stands in for the import hook of an editable install, and finds in the copy what that finds in the checkout."""

    def __init__(self, finder: object) -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> object:
        return getattr(self._finder, name)

    def find_spec(self, name: str, *args: object) -> "importlib.machinery.ModuleSpec | None":
        spec: importlib.machinery.ModuleSpec | None = self._finder.find_spec(name, *args)  # type: ignore[attr-defined]
        if not spec or not spec.origin or _in_copy(spec.origin) == spec.origin:
            return spec
        file = _in_copy(spec.origin)
        if not os.path.exists(file):
            return None
        return importlib.util.spec_from_file_location(name, file)


def _redirect() -> None:
    sys.path[:] = [_in_copy(entry) for entry in sys.path]
    for index, finder in enumerate(sys.meta_path):
        if "editable" in finder.__module__:
            sys.meta_path[index] = _RedirectingFinder(finder)


def _run_hidden_module() -> None:
    """Run the `sitecustomize` that this one hides, if there is one."""
    later = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        module = importlib.util.module_from_spec(spec)
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    if "EPCV_CHECKOUT" in os.environ:
        _redirect()
    _run_hidden_module()
