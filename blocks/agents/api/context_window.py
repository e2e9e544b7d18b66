"""Keeping the built-in agent's conversation within its model's context window.

A provider's cache applies only up to the first message that changed. So nothing is dropped until the window is nearly
full, and then much at once. The prompts are never dropped, and a tool's call and its result stay or go together.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from epcv.text import clip

ASSUMED_WINDOW = 128_000
# Shares of the room that the prompts leave. The rest is for the response.
_FULL = 0.75
_AFTER_TRIMMING = 0.35
_BYTES_PER_TOKEN = 3.5
_TOKENS_PER_PART = 10
_SHORTEST_OUTPUT = 300

_OUTPUT_DROPPED = "[This output was dropped to save space. Call the tool again if you need it.]"
_OUTPUT_CUT = "[This output did not fit. Ask for less at a time.]"
_TURNS_DROPPED = "[Your earlier steps were dropped to save space. What they changed is still in the files.]"


class ContextWindow:
    """How much a model can read, and what to leave out when the conversation is longer."""

    def __init__(self, tokens: int, *, thinking_is_bound: bool = False) -> None:
        """`thinking_is_bound` is for a model that refuses its own thinking once anything before it has changed."""
        self._tokens = tokens
        self._thinking_is_bound = thinking_is_bound
        self._uncounted = 0
        """What the provider counts beyond the estimate: the tools' definitions, and text that is denser than usual."""
        self._refused = math.inf
        """The fewest tokens of turns that the provider has refused."""

    def measure(self, messages: Sequence[ModelMessage]) -> None:
        """Correct the estimate by the provider's count for the latest response."""
        for index, message in reversed(list(enumerate(messages))):
            if isinstance(message, ModelResponse):
                self._uncounted = max(0, message.usage.input_tokens - _tokens(messages[:index]))
                return

    def fit(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """Return the messages as they are, or much shorter if they nearly fill the window."""
        room = self._room(messages)
        if _turn_tokens(messages) <= room * _FULL:
            return messages
        trimmed = _without_old_output(messages, room * _AFTER_TRIMMING)
        trimmed = _without_old_turns(trimmed, room * _AFTER_TRIMMING)
        trimmed = _with_newest_output_cut(trimmed, room * _FULL)
        if _tokens(trimmed) >= _tokens(messages):
            return messages
        if self._thinking_is_bound:
            return [_without_thinking(message) for message in trimmed]
        return trimmed

    def narrow(self, refused: list[ModelMessage]) -> bool:
        """Learn that the provider found these messages too long, and return whether `fit` can shorten them."""
        self._refused = min(self._refused, _turn_tokens(refused))
        return self.fit(refused) is not refused

    def _room(self, messages: list[ModelMessage]) -> float:
        """Return the tokens that the model's turns may take."""
        prompts = _tokens(messages) - _turn_tokens(messages)
        # Prompts that fill the window by the estimate may yet fit. The provider will say.
        room = max(self._tokens - prompts - self._uncounted, self._tokens / 8)
        return min(room, self._refused)


def _without_old_output(messages: list[ModelMessage], target: float) -> list[ModelMessage]:
    """Replace long tool results with a note, from the oldest on. Those that the model has yet to read are kept."""
    messages = list(messages)
    excess = _turn_tokens(messages) - target
    for index, message in enumerate(messages[: _last_response(messages)]):
        if excess <= 0:
            break
        if isinstance(message, ModelRequest):
            shorter = replace(message, parts=[_as_dropped(part) for part in message.parts])
            excess -= _tokens([message]) - _tokens([shorter])
            messages[index] = shorter
    return messages


def _as_dropped(part: ModelRequestPart) -> ModelRequestPart:
    if isinstance(part, ToolReturnPart) and len(_text(part)) > _SHORTEST_OUTPUT:
        return _with_content(part, _OUTPUT_DROPPED)
    return part


def _without_old_turns(messages: list[ModelMessage], target: float) -> list[ModelMessage]:
    """Drop the oldest responses with their tools' results, for when the calls themselves are too long."""
    excess = _turn_tokens(messages) - target
    last = _last_response(messages)
    # What is kept begins with a response, so that no result is left without its call.
    start = 1
    while start < last and (excess > 0 or isinstance(messages[start], ModelRequest)):
        excess -= _turn_tokens([messages[start]])
        start += 1
    if start == 1:
        return messages
    prompts = [part for message in messages[:start] for part in message.parts if isinstance(part, UserPromptPart)]
    prompts = [prompt for prompt in prompts if prompt.content != _TURNS_DROPPED]
    return [ModelRequest([*prompts, UserPromptPart(_TURNS_DROPPED)]), *messages[start:]]


def _with_newest_output_cut(messages: list[ModelMessage], target: float) -> list[ModelMessage]:
    """Cut the results that the model has yet to read, if they alone are too long."""
    excess = _turn_tokens(messages) - target
    newest = messages[-1]
    output_tokens = _turn_tokens([newest])
    if excess <= 0 or not output_tokens or not isinstance(newest, ModelRequest):
        return messages
    # With some to spare for the notes.
    share = 0.9 * (output_tokens - excess) / output_tokens
    return [*messages[:-1], replace(newest, parts=[_cut(part, share) for part in newest.parts])]


def _cut(part: ModelRequestPart, share: float) -> ModelRequestPart:
    text = _text(part)
    length = max(int(len(text) * share), _SHORTEST_OUTPUT)
    shorter = f"{clip(text, length)}\n{_OUTPUT_CUT}"
    if isinstance(part, ToolReturnPart) and len(shorter) < len(text):
        return _with_content(part, shorter)
    return part


def _with_content(part: ToolReturnPart, content: str) -> ToolReturnPart:
    return replace(part, content=content)


def _without_thinking(message: ModelMessage) -> ModelMessage:
    if isinstance(message, ModelResponse):
        return replace(message, parts=[part for part in message.parts if not isinstance(part, ThinkingPart)])
    return message


def _last_response(messages: Sequence[ModelMessage]) -> int:
    """Return the index of the last response, or 0 if there is none."""
    return max((index for index, message in enumerate(messages) if isinstance(message, ModelResponse)), default=0)


def _tokens(messages: Sequence[ModelMessage]) -> int:
    """Estimate the tokens of these messages."""
    return sum(_part_tokens(part) for message in messages for part in message.parts)


def _turn_tokens(messages: Sequence[ModelMessage]) -> int:
    """Estimate the tokens of all but the prompts."""
    parts = [part for message in messages for part in message.parts]
    return sum(_part_tokens(part) for part in parts if not isinstance(part, UserPromptPart))


def _part_tokens(part: ModelRequestPart | ModelResponsePart) -> int:
    return _TOKENS_PER_PART + round(len(_text(part).encode(errors="replace")) / _BYTES_PER_TOKEN)


def _text(part: ModelRequestPart | ModelResponsePart) -> str:
    if isinstance(part, ToolCallPart):
        return str(part.args)
    return str(getattr(part, "content", ""))
