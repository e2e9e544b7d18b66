"""Follows what an agent does between a prompt and its end."""

from collections import defaultdict

from acp import schema

from epcv.blocks.agents.acp.message import Message
from epcv.blocks.agents.acp.permissions import answer, reason_to_refuse
from epcv.blocks.agents.acp.tool_use import Mention, ToolUse
from epcv.blocks.agents.base import AgentCall
from epcv.blocks.agents.transcript import Transcript
from epcv.text import one_line
from epcv.workspace.process.sandbox import Access

_ENDED = ("completed", "failed")


class Turn:
    """Writes the transcript of one prompt, answers its permission requests, and keeps its final message."""

    def __init__(self, call: AgentCall, access: Access) -> None:
        self.refusals: list[str] = []
        """What the agent asked for and may not do."""
        self.messages_since_tool = 0
        self.is_retrying = False
        """The agent said that the model's stream broke, and no response has been completed since."""
        self._call = call
        self._access = access
        self._transcript = Transcript(call)
        self._message = Message(call.reply_schema)
        self._earlier = self._message
        self._uses: defaultdict[str, ToolUse] = defaultdict(ToolUse)
        self._recorded: set[str] = set()

    @property
    def used_tools(self) -> bool:
        return bool(self._uses)

    def take(self, update: object) -> None:
        """Take in one `session/update`."""
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._take_chunk(update, text)
            case schema.AgentThoughtChunk():
                self._call.on_activity("thinking")
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._take_tool(update)
            case schema.UsageUpdate():
                self.is_retrying = False
            case schema.SessionUpdateNotice():
                self._transcript.note(f"{update.title} {update.description or ''}".strip())

    def decide(self, request: schema.RequestPermissionRequest) -> schema.RequestPermissionResponse:
        """Answer one `session/request_permission`."""
        use = self._use(request.tool_call)
        self._record(request.tool_call.tool_call_id)
        reason = reason_to_refuse(use, self._call.role, self._access)
        if not reason and not any(option.kind == "allow_once" for option in request.options):
            reason = f"be given a lasting permission for `{use.title}`"
        if reason:
            refusal = f"The {self._call.role.name} may not {one_line(reason, 300)}."
            self._transcript.trouble(refusal)
            self.refusals.append(refusal)
            # What it said before this was said in the belief that it could go on.
            self._earlier = Message(self._call.reply_schema)
        return answer(request.options, allowed=not reason)

    def finish(self) -> Message:
        """Return the last message that has any text."""
        self._end_message()
        return self._earlier

    def _take_chunk(self, chunk: schema.AgentMessageChunk, text: str) -> None:
        # Gemini CLI marks the first chunk after a broken stream in this way.
        begins_again = bool((chunk.field_meta or {}).get("reset"))
        if begins_again or chunk.message_id not in (None, self._message.id):
            self._end_message()
            self._message.id = chunk.message_id
            self.messages_since_tool += 1
        self.is_retrying = self.is_retrying or begins_again
        if status := self._message.add(text):
            self._transcript.note(status)

    def _end_message(self) -> None:
        if self._message.text.strip():
            self._transcript.said(self._message.text)
            self._earlier = self._message
        self._message = Message(self._call.reply_schema)

    def _take_tool(self, mention: Mention) -> None:
        use = self._use(mention)
        # A pending call's arguments may still be on their way.
        if use.status != "pending" or use.command:
            self._record(mention.tool_call_id)
        if mention.status in _ENDED:
            self._transcript.result(use.output)

    def _use(self, mention: Mention) -> ToolUse:
        """Return the tool call that is mentioned, brought up to date. A new one ends the current message."""
        if mention.tool_call_id not in self._uses:
            self._end_message()
            self.messages_since_tool = 0
        elif isinstance(mention, schema.ToolCallStart) and self._uses[mention.tool_call_id].status in _ENDED:
            # Some models give every call the same id.
            self._end_message()
            del self._uses[mention.tool_call_id]
            self._recorded.discard(mention.tool_call_id)
        use = self._uses[mention.tool_call_id]
        use.update(mention)
        return use

    def _record(self, tool_call_id: str) -> None:
        if tool_call_id in self._recorded:
            return
        self._recorded.add(tool_call_id)
        use = self._uses[tool_call_id]
        self._transcript.tool(use.kind, use.arguments or {"description": use.title})
