"""One call of the built-in agent: pydantic-ai's loop, under epcv's limits."""

import asyncio
import json
import os
import warnings
from typing import Any

import pydantic_ai
from pydantic_ai import exceptions as errors
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import FunctionToolCallEvent, FunctionToolResultEvent, ModelMessage, ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.usage import RunUsage, UsageLimits

from epcv.blocks.agents.api.clients import connect, request_settings
from epcv.blocks.agents.api.context_window import ASSUMED_WINDOW, ContextWindow
from epcv.blocks.agents.api.endpoint import Endpoint
from epcv.blocks.agents.api.failures import (
    CutShort,
    failure_of,
    is_server_fault,
    is_too_long,
    output_limit_failure,
    refuses_temperature,
)
from epcv.blocks.agents.api.providers import PROVIDERS
from epcv.blocks.agents.api.retirement import retirement_of
from epcv.blocks.agents.api.saved_history import load_history, save_history
from epcv.blocks.agents.api.toolbox import Toolbox
from epcv.blocks.agents.base import AgentCall, AgentFailure, AgentResult
from epcv.blocks.agents.launch import IDLE_TIMEOUT, access_for, exit_message, timeout_failure
from epcv.blocks.agents.program import LONGEST_OWN_WAIT, spent
from epcv.blocks.agents.transcript import Transcript
from epcv.change.spend import Usage
from epcv.config.agent import AgentSettings
from epcv.errors import Interrupted
from epcv.workspace.process.runner import Stopwatch

MAX_TURNS = 200
_RETRIES = 3
_FIRST_BACKOFF = 0.5
_POLL_SECONDS = 0.05
_REPLY_TOOL = "StructuredOutput"
_INSTRUCTIONS = (
    "You work alone in a git repository, through the tools; nobody can answer questions. Paths are relative to its "
    f"root. When you have finished, give your reply to the {_REPLY_TOOL} tool, or as a final message of JSON."
)


class Conversation:
    """The state of one call: its history, its usage and its clocks."""

    def __init__(self, call: AgentCall, settings: AgentSettings, endpoint: Endpoint) -> None:
        self._call = call
        self._settings = settings
        self._endpoint = endpoint
        self._transcript = Transcript(call)
        model_keys = [name for provider in PROVIDERS.values() for name in provider.key_variables]
        self._toolbox = Toolbox(call, access_for(call, settings), {*endpoint.key_variables, *model_keys})
        self._turns = settings.max_turns or call.role.max_turns or MAX_TURNS
        self._temperature = call.role.temperature
        self._usage = RunUsage()
        self._history: list[ModelMessage] = []
        self._prompt: str | None = call.prompt.encode(errors="replace").decode()
        """None once it is in the history."""
        self._window = ContextWindow(ASSUMED_WINDOW)
        self._faults_in_a_row = 0
        self._watch = Stopwatch()
        self._waiting_since: float | None = None
        """When the model last sent anything. None while a tool runs, which has its own time-out."""

    def run(self) -> AgentResult:
        """Talk to the model until it replies, fails or runs out of time."""
        _silence_pydantic_ai()
        # That also hides its warning about a deprecated model, which a person does need.
        if retirement := retirement_of(self._endpoint):
            self._transcript.trouble(retirement.message)
        if self._call.resume is not None:
            try:
                self._history = load_history(self._call.keep_in, self._call.resume)
            except (OSError, ValueError) as error:
                message = exit_message(f"The conversation cannot be resumed: {error}.")
                return AgentResult(failure=AgentFailure("crash", message))
        self._call.runner.raise_if_interrupted()
        outcome = asyncio.run(self._supervise())
        self._call.runner.raise_if_interrupted()
        if isinstance(outcome, AgentFailure):
            return AgentResult("", self._spent(), outcome, conversation=self._save())
        return AgentResult(outcome, self._spent(), conversation=self._save())

    def _spent(self) -> Usage:
        dollars = None
        # Prices are the providers' own, which say nothing about another server's model of the same name.
        if self._usage.cost and self._endpoint.is_providers_own:
            dollars = float(self._usage.cost)
        return spent(self._usage.input_tokens, self._usage.output_tokens, dollars, cached=self._usage.cache_read_tokens)

    def _save(self) -> str | None:
        """Keep the conversation for a later call, if that is wanted and the model has answered. Return its id."""
        if not self._call.keep_in or not self._usage.requests:
            return None
        keys = [os.environ.get(name, "").strip() for name in self._endpoint.key_variables]
        keys.append(self._endpoint.saved_key)
        try:
            return save_history(self._call.keep_in, self._history, keys)
        except (OSError, ValueError) as error:
            self._transcript.note(f"The conversation is not kept, so a fix round starts afresh: {error}.", "! ")
            return None

    async def _supervise(self) -> str | AgentFailure:
        """Run `_work`, and end it on an interrupt or a time-out."""
        total = self._settings.timeout
        idle = self._settings.idle_timeout or IDLE_TIMEOUT
        work = asyncio.create_task(self._work())
        try:
            while True:
                done, _ = await asyncio.wait([work], timeout=_POLL_SECONDS)
                if done:
                    return work.result()
                self._call.runner.raise_if_interrupted()
                now = self._watch.read()
                if now > total:
                    return timeout_failure("total", total, idle)
                if self._waiting_since is not None and now - self._waiting_since > idle:
                    return timeout_failure("idle", total, idle)
        finally:
            self._toolbox.stop.set()
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            await asyncio.to_thread(self._toolbox.wait_until_idle)

    async def _work(self) -> str | AgentFailure:
        """Return the model's final message, or the failure that an error stands for."""
        try:
            async with connect(self._endpoint) as model:
                self._window = self._window_of(model)
                while True:
                    try:
                        return await self._talk(self._agent(model))
                    except (errors.ModelAPIError, CutShort) as error:
                        # Here and not in the caller, so that the conversation is kept.
                        if not await self._recover(error):
                            raise
        except Interrupted:
            raise
        except Exception as error:
            # A server can send anything, and the providers' libraries fail in their own ways when it does.
            self._transcript.trouble(str(error))
            return self._outcome_of(error)

    def _window_of(self, model: Model) -> ContextWindow:
        tokens = self._settings.context_window or model.context_window or ASSUMED_WINDOW
        window = ContextWindow(tokens, thinking_is_bound=bool(model.profile.get("anthropic_binds_thinking_blocks")))
        window.measure(self._history)
        return window

    def _agent(self, model: Model) -> pydantic_ai.Agent[None, Any]:
        settings: Any = request_settings(self._endpoint, model)
        if self._settings.max_output_tokens:
            settings["max_tokens"] = self._settings.max_output_tokens
        if self._temperature is not None:
            settings["temperature"] = self._temperature
        reply = pydantic_ai.StructuredDict(self._call.reply_schema)
        return pydantic_ai.Agent(
            model,
            name=self._call.role.name,
            instructions=_INSTRUCTIONS,
            output_type=[pydantic_ai.ToolOutput(reply, name=_REPLY_TOOL, strict=False), str],
            tools=[pydantic_ai.Tool(tool, takes_ctx=False, sequential=True) for tool in self._toolbox.permitted()],
            model_settings=settings,
            capabilities=[ProcessHistory(self._before_request)],
            retries=5,
        )

    async def _talk(self, agent: pydantic_ai.Agent[None, Any]) -> str:
        """Run pydantic-ai's loop, from the prompt or from where the history ends."""
        limits = UsageLimits(request_limit=self._turns)
        loop = agent.iter(self._prompt, message_history=self._history, usage=self._usage, usage_limits=limits)
        async with loop as run:
            async for node in run:
                if agent.is_model_request_node(node):
                    self._waiting_since = self._watch.read()
                    async with node.stream(run.ctx) as stream:
                        async for _ in stream:
                            self._waiting_since = self._watch.read()
                    self._waiting_since = None
                elif agent.is_call_tools_node(node):
                    self._take_response(node.model_response)
                    async with node.stream(run.ctx) as events:
                        async for event in events:
                            self._take_tool_event(event)
        self._history = run.all_messages()
        output = run.result.output if run.result else ""
        if isinstance(output, str):
            return output
        text = json.dumps(output, ensure_ascii=False)
        self._transcript.said(text)
        return text

    async def _before_request(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """Return the messages to send, and remember them as the place to go on from after a fault."""
        fitting = self._window.fit(messages)
        if fitting is not messages:
            self._transcript.trouble("The context is nearly full, so old tool output is dropped.")
        self._history = list(fitting)
        self._prompt = None
        return fitting

    def _take_response(self, response: ModelResponse) -> None:
        """Record a response, and raise if it is incomplete, so that none of its tool calls is run."""
        self._transcript.said(response.text or "")
        # In the provider's own word, because pydantic-ai takes a stream that just ends for a finished one.
        reason = (response.provider_details or {}).get("finish_reason")
        if not reason:
            raise CutShort
        if reason == "model_context_window_exceeded":
            raise errors.ModelContextWindowExceededError(self._endpoint.model, "The response filled the context.")
        if response.finish_reason == "length":
            raise errors.OutputTokenLimitExceeded("The response was cut off.")
        self._faults_in_a_row = 0
        self._window.measure([*self._history, response])

    def _take_tool_event(self, event: object) -> None:
        if isinstance(event, FunctionToolCallEvent):
            self._transcript.tool(event.part.tool_name, event.part.args_as_dict())
        elif isinstance(event, FunctionToolResultEvent):
            self._transcript.result(str(event.part.content))

    async def _recover(self, error: Exception) -> bool:
        """Do what lets a failed request be made again, and return whether there was anything."""
        self._waiting_since = None
        if is_too_long(error):
            return self._window.narrow(self._history)
        if self._temperature is not None and refuses_temperature(error):
            self._transcript.trouble("The model refuses a temperature, so none is sent.")
            self._temperature = None
            return True
        failure = failure_of(error, self._endpoint)
        self._faults_in_a_row += 1
        wait = failure.retry_after or _FIRST_BACKOFF * 2**self._faults_in_a_row
        if not self._is_worth_retrying(failure, error) or self._faults_in_a_row > _RETRIES or wait > LONGEST_OWN_WAIT:
            return False
        self._transcript.trouble(f"Retry {self._faults_in_a_row} in {wait:g} s: {failure.message}")
        await asyncio.sleep(wait)
        return True

    def _is_worth_retrying(self, failure: AgentFailure, error: Exception) -> bool:
        if failure.kind == "rate_limit":
            # Before the first answer there is nothing to keep, so a limit goes straight to epcv's own waiting.
            return bool(self._usage.requests)
        return failure.kind == "crash" and is_server_fault(error)

    def _outcome_of(self, error: Exception) -> str | AgentFailure:
        """Return what the call ends with after an error that is not retried."""
        if isinstance(error, errors.UsageLimitExceeded):
            message = f"The agent did not finish within {self._turns} turns (`max_turns` under [agent])."
            return AgentFailure("timeout", message)
        if isinstance(error, errors.OutputTokenLimitExceeded):
            return output_limit_failure(self._settings.max_output_tokens)
        if is_too_long(error):
            message = f"The model's context is too small, even without old tool output.\n{exit_message(str(error))}"
            # After some turns the conversation has outgrown the model, and a fresh one may not.
            return AgentFailure("timeout" if self._usage.requests else "crash", message)
        if isinstance(error, errors.UnexpectedModelBehavior) and not isinstance(error, errors.ModelAPIError):
            return ""  # The model misused its tools or gave no answer: a malformed reply, which is asked for again.
        return failure_of(error, self._endpoint)


def _silence_pydantic_ai() -> None:
    """Turn off what it says to programmers, which would land in the live table."""
    warnings.filterwarnings("ignore", category=UserWarning, module="pydantic_ai")
    # With the banner goes its daily request for the newest version.
    pydantic_ai.BANNER_ENABLED = False
