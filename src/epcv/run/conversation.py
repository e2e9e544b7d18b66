"""The coder's conversation about a task, which a fix round continues so that the provider's cache applies.

It is noted beside the store, and not in the state that travels with the branch. So another worker starts afresh.
"""

import contextlib
import shutil
from pathlib import Path

from pydantic import BaseModel, ValidationError

from epcv.change.plan import digest
from epcv.change.store import Store
from epcv.config.agent import AgentSettings
from epcv.files import write_text


class _LastTurn(BaseModel):
    """The last call that the coder answered."""

    conversation: str
    agent: str
    """A digest of the agent's settings. Another program or model cannot continue the conversation."""
    briefing: str
    round: int


class Conversation:
    """What one round of a task knows of the coder's conversation."""

    def __init__(self, store: Store, task_id: str, round_number: int, briefing: str) -> None:
        """Take over the previous round's conversation, if it was told what the digest `briefing` stands for."""
        self.folder = _folder(store, task_id)
        """Where an agent with no store of its own keeps the messages."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._round = round_number
        self._briefing = briefing
        self._file = self.folder / "last-turn.json"
        self._last: _LastTurn | None = None
        with contextlib.suppress(OSError, ValidationError):
            last = _LastTurn.model_validate_json(self._file.read_bytes())
            if last.round == round_number - 1 and last.briefing == briefing:
                self._last = last
        # If this round is killed, nobody knows where the conversation stands.
        self._file.unlink(missing_ok=True)

    @property
    def is_open(self) -> bool:
        """Whether there is a conversation that some agent may continue."""
        return self._last is not None

    def resumable_by(self, agent: AgentSettings) -> str | None:
        """Return the id of the conversation, if this agent may continue it."""
        if self._last and self._last.agent == _fingerprint(agent):
            return self._last.conversation
        return None

    def remember(self, agent: AgentSettings, conversation: str | None) -> None:
        """Note the conversation in which the agent has just answered."""
        if not conversation or not agent.resume:
            self.forget()
            return
        self._last = _LastTurn(
            conversation=conversation, agent=_fingerprint(agent), briefing=self._briefing, round=self._round
        )
        write_text(self._file, self._last.model_dump_json())

    def forget(self) -> None:
        """Make the next call start afresh."""
        self._last = None
        self._file.unlink(missing_ok=True)


def delete_conversation(store: Store, task_id: str) -> None:
    """Delete what is kept of a task's conversation. It holds tool output, which is not masked."""
    shutil.rmtree(_folder(store, task_id), ignore_errors=True)


def _folder(store: Store, task_id: str) -> Path:
    return store.folder / "conversations" / digest(task_id)


def _fingerprint(agent: AgentSettings) -> str:
    return digest(agent.model_dump_json())
