"""epcv's side of one conversation: initialise, open a session, choose the model, and prompt."""

import asyncio
import contextlib
from dataclasses import replace
from importlib.metadata import version
from typing import Any, TypeVar

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, WIRE_VALIDATION_CONTEXT, RequestError, schema
from acp.connection import Connection
from acp.utils import serialize_params
from pydantic import BaseModel, ValidationError

from epcv.blocks.agents.acp.channel import Channel, Start, open_channel
from epcv.blocks.agents.acp.failures import CallFailed, failure_of_error, failure_of_stop, failure_of_text
from epcv.blocks.agents.acp.models import ModelOffer, offer_in
from epcv.blocks.agents.acp.permissions import answer
from epcv.blocks.agents.acp.turn import Turn
from epcv.blocks.agents.acp.usage import Meter
from epcv.blocks.agents.base import AgentCall, AgentFailure
from epcv.blocks.agents.transcript import Transcript
from epcv.config.agent import AgentSettings
from epcv.config.model import CONFIG_FILE
from epcv.text import some
from epcv.workspace.process.runner import Result
from epcv.workspace.process.sandbox import Access

M = TypeVar("M", bound=BaseModel)

# Long enough for `npx` to download the program first.
SECONDS_TO_GREET = 180.0
MOST_TURNS = 20
_CUT_STREAMS = 3
# Some agents go on replaying a loaded session after they have answered the request.
_QUIET_AFTER_LOAD = 0.25
_GO_ON = "Nobody cancelled your work. Go on without what was refused, and end with the reply that was described."


class Client:
    """Holds one call's conversation, and what came of it."""

    def __init__(self, call: AgentCall, settings: AgentSettings, access: Access) -> None:
        self.text: str | None = None
        """The final message, once the agent has ended its turn properly."""
        self.failure: AgentFailure | None = None
        self.greeting: schema.InitializeResponse | None = None
        """None if the program never showed that it speaks the protocol."""
        self.meter = Meter(resumed=call.resume is not None)
        self._call = call
        self._settings = settings
        self._access = access
        self._transcript = Transcript(call)
        self._session: str | None = None
        self._turn: Turn | None = None
        self._updates = 0

    @property
    def conversation(self) -> str | None:
        """The session's id, if the agent can open it again."""
        return self._session if self._method_to_resume() else None

    def run(self, start: Start) -> Result:
        """Start the program, hold the conversation, and return how the program ended."""
        result = asyncio.run(self._run(start))
        if self._call.keep_in and self.conversation:
            self.meter.keep(self._call.keep_in, self.conversation)
        return result

    async def _run(self, start: Start) -> Result:
        async with open_channel(start, self._transcript.note) as channel:
            await self._converse(channel)
        return channel.result

    async def _converse(self, channel: Channel) -> None:
        async with Connection(self._handle, channel) as self._connection:
            try:
                await self._greet()
                offer = await self._open_session()
                await self._choose_model(offer)
                self.text = await self._prompt_until_answered()
            except CallFailed as error:
                self.failure = error.failure
            except RequestError as error:
                self.failure = failure_of_error(error)
            except ValidationError as error:
                self.failure = AgentFailure("crash", f"Its answer does not follow the protocol: {error}")
            except ConnectionError:
                # The program has ended, and the runner's result says how.
                return
        if self.failure:
            self._transcript.trouble(self.failure.message)

    async def _greet(self) -> None:
        """Initialise, and offer no file system and no terminal: the agent uses its own, inside the sandbox."""
        request = schema.InitializeRequest(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(
                fs=schema.FileSystemCapabilities(read_text_file=False, write_text_file=False), terminal=False
            ),
            client_info=schema.Implementation(name="epcv", version=version("epcv")),
        )
        try:
            response = await asyncio.wait_for(self._request("initialize", request), SECONDS_TO_GREET)
            greeting = _parsed(schema.InitializeResponse, response)
        except TimeoutError:
            raise CallFailed(AgentFailure("crash", f"It gave no answer in {SECONDS_TO_GREET:g} seconds.")) from None
        if greeting.protocol_version != PROTOCOL_VERSION:
            versions = f"It speaks version {greeting.protocol_version}, and epcv version {PROTOCOL_VERSION}."
            raise CallFailed(AgentFailure("crash", versions))
        self.greeting = greeting
        if greeting.agent_info:
            self.meter.program = greeting.agent_info.name

    async def _open_session(self) -> ModelOffer | None:
        if self._call.resume is None:
            request = schema.NewSessionRequest(cwd=str(self._call.workspace), mcp_servers=[])
            response = await self._request("session_new", request)
            self._session = _parsed(schema.NewSessionResponse, response).session_id
        else:
            response = await self._resume(self._call.resume)
        return offer_in(_parsed(schema.LoadSessionResponse, response), response.get("models"))

    async def _resume(self, session: str) -> dict[str, Any]:
        method = self._method_to_resume()
        if not method:
            raise CallFailed(AgentFailure("crash", "It cannot resume a conversation."))
        # Both methods take the same parameters.
        request = schema.LoadSessionRequest(session_id=session, cwd=str(self._call.workspace), mcp_servers=[])
        try:
            response = await self._request(method, request)
        except RequestError as error:
            message = f"The conversation cannot be resumed: {failure_of_error(error).message}"
            raise CallFailed(AgentFailure("crash", message)) from error
        if method == "session_load":
            await self._wait_for_quiet()
        self._session = session
        self.meter.recall(self._call.keep_in, session)
        return response

    def _method_to_resume(self) -> str | None:
        """Return how the agent opens a session again. Resuming is quicker than loading, which replays it."""
        able = self.greeting.agent_capabilities if self.greeting else None
        if able and able.session_capabilities and able.session_capabilities.resume is not None:
            return "session_resume"
        if able and able.load_session:
            return "session_load"
        return None

    async def _wait_for_quiet(self) -> None:
        seen = None
        while seen != self._updates:
            seen = self._updates
            await asyncio.sleep(_QUIET_AFTER_LOAD)

    async def _choose_model(self, offer: ModelOffer | None) -> None:
        model = self._settings.model or self._call.role.model
        if not model:
            return
        model_id = offer.find(model) if offer else None
        if offer and model_id:
            if model_id != offer.current:
                await self._connection.send_request(*offer.request(str(self._session), model_id))
        elif offer and self._settings.model:
            message = (
                f"It does not offer the model {model}, but {some(list(offer.names), 20)}. "
                f"Correct `model` under [agent] in {CONFIG_FILE}, or remove it and name the model in `command`."
            )
            raise CallFailed(AgentFailure("missing", message))
        else:
            self._transcript.trouble(f"The agent does not offer the model {model}, and uses its own choice.")

    async def _prompt_until_answered(self) -> str:
        """Prompt, and prompt again as long as the agent ends its turn because something was refused."""
        prompt = self._call.prompt
        for _ in range(MOST_TURNS):
            turn = Turn(self._call, self._access)
            try:
                stop_reason = await self._take_turn(turn, prompt)
            finally:
                message = turn.finish()
            if message.error:
                raise CallFailed(failure_of_text(message.error))
            if turn.is_retrying:
                raise CallFailed(AgentFailure("crash", "The model's stream was cut short."))
            if turn.refusals and not message.has_reply and stop_reason in ("end_turn", "cancelled"):
                prompt = "\n".join([*dict.fromkeys(turn.refusals), _GO_ON])
                continue
            if failure := failure_of_stop(stop_reason):
                raise CallFailed(replace(failure, message=f"{failure.message}\n{message.text}".strip()))
            return message.text
        raise CallFailed(AgentFailure("crash", f"It was refused in {MOST_TURNS} turns in a row. {turn.refusals[-1]}"))

    async def _take_turn(self, turn: Turn, prompt: str) -> str:
        """Send a prompt, and return the reason for which the turn ended."""
        text = schema.TextContentBlock(type="text", text=prompt.encode(errors="replace").decode())
        request = schema.PromptRequest(session_id=str(self._session), prompt=[text])
        response: dict[str, Any] = {}
        self._turn = turn
        try:
            response = await self._request("session_prompt", request)
        finally:
            self._turn = None
            self.meter.take_turn(response.get("usage"), used_tools=turn.used_tools)
        return str(response.get("stopReason"))

    async def _request(self, method: str, parameters: BaseModel) -> dict[str, Any]:
        """Return the response as it came. The package's own client drops `usage` and `models`, which agents send."""
        response = await self._connection.send_request(AGENT_METHODS[method], serialize_params(parameters))
        return response if isinstance(response, dict) else {}

    async def _handle(self, method: str, parameters: Any, is_notification: bool) -> BaseModel | None:
        """Take a notification from the agent, or answer its request."""
        if method == CLIENT_METHODS["session_update"]:
            # An update of a kind that the package does not know is of no use, and does no harm.
            with contextlib.suppress(ValidationError):
                await self._take_update(_parsed(schema.SessionNotification, parameters))
        elif method == CLIENT_METHODS["session_request_permission"]:
            request = _parsed(schema.RequestPermissionRequest, parameters)
            return self._turn.decide(request) if self._turn else answer(request.options, allowed=False)
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    async def _take_update(self, notification: schema.SessionNotification) -> None:
        """Pass an update to the turn. One that comes outside a turn is history, which a loaded session replays."""
        self._updates += 1
        if notification.session_id != (self._session or self._call.resume):
            return
        if isinstance(notification.update, schema.UsageUpdate):
            self.meter.take_totals(notification.update)
        if not self._turn:
            return
        self._turn.take(notification.update)
        # OpenCode asks the model again for ever when its stream is cut short, and each try is a new message.
        if self.meter.program == "OpenCode" and self._turn.messages_since_tool > _CUT_STREAMS:
            self.failure = AgentFailure("crash", f"The model's stream was cut short {_CUT_STREAMS} times in a row.")
            await self._connection.close()


def _parsed(model: type[M], value: object) -> M:
    """Validate what an agent sent, forgiving what the protocol says to forgive."""
    return model.model_validate(value, context=WIRE_VALIDATION_CONTEXT)
