"""The built-in agent's conversations on disk, from which a later call resumes.

A conversation's id is the digest of its file. So a file never changes, and one that is damaged is noticed.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

from epcv.files import write_atomically

# A shorter value stands in for a key that a local server does not need, and is an ordinary word as well.
_SHORTEST_KEY = 8


def save_history(folder: Path, messages: list[ModelMessage], keys: Iterable[str]) -> str:
    """Write the messages, and return their id. Raise ValueError if they hold one of the keys."""
    data = ModelMessagesTypeAdapter.dump_json(messages)
    for key in keys:
        spelling = json.dumps(key).strip('"')
        if len(key) >= _SHORTEST_KEY and spelling.encode() in data:
            raise ValueError("it holds the model's key")
    conversation = _digest(data)
    write_atomically(_file(folder, conversation), data, mode=0o600)
    return conversation


def load_history(folder: Path | None, conversation: str) -> list[ModelMessage]:
    """Return the messages with this id. Raise ValueError or OSError if they are gone or damaged."""
    if not folder or not conversation.isalnum() or not _file(folder, conversation).exists():
        raise ValueError("it is gone")
    data = _file(folder, conversation).read_bytes()
    if _digest(data) != conversation:
        raise ValueError("its file is damaged")
    return ModelMessagesTypeAdapter.validate_json(data)


def _file(folder: Path, conversation: str) -> Path:
    return folder / f"{conversation}.json"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
