import pytest

from tests.blocks.agents.bench import Bench
from tests.blocks.agents.model import Model


@pytest.fixture
def model():
    server = Model()
    yield server
    server.close()


@pytest.fixture
def bench(tmp_path, model, monkeypatch):
    return Bench(tmp_path, model, monkeypatch)
