"""Every module, function, class and method of a release is found at its old path, and takes its old arguments.

A line of names.txt is `module`, `module:name` or `module:name(a, b=, *, c)`, where `=` marks an optional parameter.
"""

import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

NAMES = (Path(__file__).parents[1] / "fixtures/release-4b5d28f/names.txt").read_text().splitlines()
PACKAGES = sorted({line.partition(":")[0].split(".")[1] for line in NAMES if "." in line})


def require_same_call(function, parameters):
    """Bind the shortest and the longest call that the release took."""
    positional, _, keywords = (part.replace(",", " ").split() for part in parameters.partition("*"))
    signature = inspect.signature(function)
    signature.bind(*positional, **{name.rstrip("="): None for name in keywords})
    required = [name for name in positional if not name.endswith("=")]
    signature.bind(*required, **{name: None for name in keywords if not name.endswith("=")})


@pytest.mark.parametrize("package", PACKAGES)
def test_released_names_work(package):
    faults = []
    for line in NAMES:
        if not line.startswith((f"epcv.{package}.", f"epcv.{package}:")):
            continue
        name, has_parameters, parameters = line.rstrip(")").partition("(")
        try:
            found = pkgutil.resolve_name(name if ":" in name else f"{name}:")
            if has_parameters and not isinstance(found, property):
                require_same_call(found, parameters)
        except (ImportError, AttributeError, TypeError) as error:
            faults.append(f"{line}: {error}")
    assert faults == []


def test_an_old_path_imports_nothing_until_a_name_is_used():
    script = (
        "import sys, epcv.flows.by_hand as old\n"
        "assert 'prefect' not in sys.modules\n"
        "assert old.one_step.__module__ == 'epcv.flows.manual'"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_name_that_never_existed_is_not_found():
    with pytest.raises(ImportError):
        from epcv.flows.by_hand import two_steps  # noqa: F401
    with pytest.raises(ModuleNotFoundError):
        import epcv.flows.by_foot  # noqa: F401
