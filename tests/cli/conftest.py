import pytest

pytest.register_assert_rewrite("tests.cli.stories")

from tests.cli.stories import Terminal  # noqa: E402


@pytest.fixture
def terminal(project):
    """Starts `epcv` in a pseudo-terminal."""
    opened = []

    def start(*args):
        opened.append(Terminal(project, *args))
        return opened[-1]

    yield start
    for item in opened:
        item.child.close(force=True)
