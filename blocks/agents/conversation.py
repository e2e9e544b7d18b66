"""One call of the built-in agent: pydantic-ai's loop, under epcv's limits."""

import asyncio
import contextlib
import json
import warnings
from collections.abc import AsyncIterator
from typing import Any

import pydantic_ai
from pydantic_ai import exceptions as errors
from pydantic_ai.messages import FunctionToolCallEvent, FunctionToolResultEvent, ModelResponse
from pydantic_ai.models import Model, infer_model_profile
from pydantic_ai.usage import RunUsage, UsageLimits

from epcv.blocks.agents.base import AgentCall, AgentFailure, AgentResult
from epcv.blocks.agents.endpoint import KEY_VARIABLES, Endpoint
from epcv.blocks.agents.launch import IDLE_TIMEOUT, access_for, exit_message, timeout_failure
from epcv.blocks.agents.limits import kind_of_status, wait_in_error
from epcv.blocks.agents.program import LONGEST_OWN_WAIT, spent
from epcv.blocks.agents.retirement import retirement_of
from epcv.blocks.agents.toolbox import Toolbox
from epcv.blocks.agents.transcript import Transcript
from epcv.config.agent import AgentSettings
from epcv.errors import Interrupted
from epcv.workspace.process.runner import Stopwatch

MAX_TURNS = 200
MAX_OUTPUT_TOKENS = 16_000
_RETRIES = 3
_FIRST_BACKOFF = 0.5
_POLL_SECONDS = 0.05
_REPLY_TOOL = "StructuredOutput"
_INSTRUCTIONS = (
    "You work alone in a git repository, through the tools; nobody can answer questions. Paths are relative to its "
    f"root. When you have finished, give your reply to the {_REPLY_TOOL} tool, or as a final message of JSON."
)


class _CutShort(Exception):
    """A response ended without a finish reason."""

    def __str__(self) -> str:
        return "The model's stream was cut short."


class Conversation:
    """The state of one call: its history, its usage and its clocks."""

    def __init__(self, call: AgentCall, settings: AgentSettings, endpoint: Endpoint) -> None:
        self._call = call
        self._settings = settings
        self._endpoint = endpoint
        self._transcript = Transcript(call)
        self._toolbox = Toolbox(call, access_for(call, settings), {endpoint.key_variable, *KEY_VARIABLES.values()})
        self._retirement = retirement_of(endpoint)
        self._usage = RunUsage()
        self._history: list[pydantic_ai.ModelMessage] = []
        self._watch = Stopwatch()
        self._waiting_since: float | None = None
        """When the model last sent anything. None while a tool runs, which has its own time-out."""

    def run(self) -> AgentResult:
        """Talk to the model until it replies, fails or runs out of time."""
        # Its advice to programmers, such as a setting that this model ignores, would land in the live table.
        warnings.filterwarnings("ignore", category=UserWarning, module="pydantic_ai")
        # That filter also hides its warning about a deprecated model, which a person does need.
        if self._retirement:
            self._transcript.trouble(self._retirement.message)
        self._call.runner.raise_if_interrupted()
        outcome = asyncio.run(self._supervise())
        self._call.runner.raise_if_interrupted()
        dollars = None
        # Prices are the providers' own, which say nothing about another server's model of the same name.
        if self._usage.cost and not self._endpoint.base_url:
            dollars = float(self._usage.cost)
        usage = spent(self._usage.input_tokens, self._usage.output_tokens, dollars)
        if isinstance(outcome, AgentFailure):
            return AgentResult("", usage, outcome)
        return AgentResult(outcome, usage)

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
        turns = self._settings.max_turns or self._call.role.max_turns or MAX_TURNS
        try:
            async with _connect(self._endpoint) as model:
                return await self._talk_with_retries(self._agent(model), turns)
        except Interrupted:
            raise
        except errors.UsageLimitExceeded:
            return AgentFailure(
                "timeout", f"The agent did not finish within {turns} turns (`max_turns` under [agent])."
            )
        except errors.ModelContextWindowExceededError as error:
            # After some turns the conversation has outgrown the model, and a fresh one may not.
            return AgentFailure("timeout" if self._usage.requests else "crash", exit_message(str(error)))
        except Exception as error:
            # A server can send anything, and the providers' libraries fail in their own ways when it does.
            self._transcript.trouble(str(error))
            if isinstance(error, errors.UnexpectedModelBehavior) and not isinstance(error, errors.ModelAPIError):
                return ""  # The model misused its tools or gave no answer: a malformed reply, which is asked for again.
            return self._failure(error)

    def _agent(self, model: Model) -> pydantic_ai.Agent[None, Any]:
        settings: Any = {"max_tokens": self._settings.max_output_tokens or MAX_OUTPUT_TOKENS}
        if self._call.role.temperature is not None:
            settings["temperature"] = self._call.role.temperature
        if self._endpoint.provider == "anthropic":
            settings |= {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
        elif _uses_responses_api(self._endpoint):
            # OpenAI would otherwise keep each response, with the project's code in it.
            settings["openai_store"] = False
        reply = pydantic_ai.StructuredDict(self._call.reply_schema)
        return pydantic_ai.Agent(
            model,
            name=self._call.role.name,
            instructions=_INSTRUCTIONS,
            output_type=[pydantic_ai.ToolOutput(reply, name=_REPLY_TOOL, strict=False), str],
            tools=[pydantic_ai.Tool(tool, takes_ctx=False, sequential=True) for tool in self._toolbox.permitted()],
            model_settings=settings,
            retries=5,
        )

    async def _talk_with_retries(self, agent: pydantic_ai.Agent[None, Any], turns: int) -> str:
        """Run `_talk`, and retry a temporary fault here, so that the conversation is kept."""
        attempt = 0
        messages_at_last_fault = 0
        while True:
            try:
                return await self._talk(agent, turns)
            except (errors.ModelAPIError, _CutShort) as error:
                # Only faults in a row count: progress starts the count again.
                if len(self._history) > messages_at_last_fault:
                    attempt = 0
                attempt += 1
                messages_at_last_fault = len(self._history)
                failure = self._failure(error)
                wait = failure.retry_after or _FIRST_BACKOFF * 2**attempt
                if not self._is_worth_retrying(failure, error) or attempt > _RETRIES or wait > LONGEST_OWN_WAIT:
                    raise
                self._waiting_since = None
                self._transcript.trouble(f"Retry {attempt} in {wait:g} s: {failure.message}")
                await asyncio.sleep(wait)

    def _is_worth_retrying(self, failure: AgentFailure, error: Exception) -> bool:
        if failure.kind == "rate_limit":
            # Before the first answer there is nothing to keep, so a limit goes straight to epcv's own waiting.
            return bool(self._usage.requests)
        return failure.kind == "crash" and getattr(error, "status_code", 500) >= 500

    async def _talk(self, agent: pydantic_ai.Agent[None, Any], turns: int) -> str:
        """Run pydantic-ai's loop, from the prompt or from where the history ends."""
        prompt = None if self._history else self._call.prompt.encode(errors="replace").decode()
        limits = UsageLimits(request_limit=turns)
        async with agent.iter(prompt, message_history=self._history, usage=self._usage, usage_limits=limits) as run:
            async for node in run:
                if agent.is_model_request_node(node):
                    self._history = [*run.all_messages(), node.request]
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
        output = run.result.output if run.result else ""
        if isinstance(output, str):
            return output
        text = json.dumps(output, ensure_ascii=False)
        self._transcript.said(text)
        return text

    def _take_response(self, response: ModelResponse) -> None:
        self._transcript.said(response.text or "")
        if not (response.provider_details or {}).get("finish_reason"):
            raise _CutShort

    def _take_tool_event(self, event: object) -> None:
        if isinstance(event, FunctionToolCallEvent):
            self._transcript.tool(event.part.tool_name, event.part.args_as_dict())
        elif isinstance(event, FunctionToolResultEvent):
            self._transcript.result(str(event.part.content))

    def _failure(self, error: Exception) -> AgentFailure:
        """Classify an error, and add advice to its message."""
        message = exit_message(str(error) or type(error).__name__)
        status = getattr(error, "status_code", None)
        kind = kind_of_status(status)
        if isinstance(error, errors.ModelQuotaExceededError):
            kind = "unauthorised"
        if kind == "unauthorised":
            message += f"\nCheck the key in {self._endpoint.key_variable}, and the account's credit."
        elif isinstance(error, errors.ModelConnectionError | errors.ModelNotFoundError):
            place = self._endpoint.base_url or self._endpoint.provider
            message += f"\nCheck that {place} can be reached and serves {self._endpoint.model} (`base_url`, `model`)."
        if self._retirement and status == 404:
            message += f"\n{self._retirement.message}"
        return AgentFailure(kind, message, getattr(error, "retry_after", None) or wait_in_error(message))


def _uses_responses_api(endpoint: Endpoint) -> bool:
    """Whether an OpenAI-style endpoint is called through the Responses API, which most other servers lack."""
    if endpoint.is_providers_own:
        return True
    # On any server, these models cannot call tools through Chat Completions.
    profile = infer_model_profile(f"openai:{endpoint.model}")
    reasons_by_default = profile.get("thinking_enabled_by_default")
    return bool(reasons_by_default and profile.get("openai_chat_function_tools_require_reasoning_off"))


@contextlib.asynccontextmanager
async def _connect(endpoint: Endpoint) -> AsyncIterator[Model]:
    """Open a client for this call alone, as a client belongs to its event loop.

    The caller does retries and time-outs.
    """
    options: Any = {"api_key": endpoint.key or "none", "base_url": endpoint.base_url, "max_retries": 0, "timeout": None}
    # No proxy can reach a model on this machine.
    use_proxies = not endpoint.is_local
    if endpoint.provider == "anthropic":
        import anthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        options["http_client"] = anthropic.DefaultAsyncHttpxClient(trust_env=use_proxies)
        # Later versions of the API take no temperature, and compatible servers speak this one.
        options["default_headers"] = {"anthropic-version": "2023-06-01"}
        async with anthropic.AsyncAnthropic(**options) as anthropic_client:
            yield AnthropicModel(endpoint.model, provider=AnthropicProvider(anthropic_client=anthropic_client))
    else:
        import openai
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        options["http_client"] = openai.DefaultAsyncHttpxClient(trust_env=use_proxies)
        async with openai.AsyncOpenAI(**options) as openai_client:
            provider = OpenAIProvider(openai_client=openai_client)
            if _uses_responses_api(endpoint):
                yield OpenAIResponsesModel(endpoint.model, provider=provider)
            else:
                yield OpenAIChatModel(endpoint.model, provider=provider)
