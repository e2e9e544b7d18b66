"""The steps of a script for `scripted.py`, and a call of that agent."""

import json
import sys

from tests.blocks.agents.acp import scripted
from tests.blocks.agents.bench import DONE

REPLY = json.dumps(DONE)
OPTIONS = ("allow_always", "allow_once", "reject_always", "reject_once")


def say(text, **more):
    return {"update": {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}} | more}


def tool(tool_call_id="1", **fields):
    return {"update": {"sessionUpdate": "tool_call", "toolCallId": tool_call_id, "title": "A tool"} | fields}


def ask(options=OPTIONS, tool_call_id="1", **fields):
    offered = [{"optionId": kind, "name": kind, "kind": kind} for kind in options]
    params = {"toolCall": {"toolCallId": tool_call_id} | fields, "options": offered}
    return {"ask": "session/request_permission", "params": params}


def end(reason="end_turn", **more):
    return {"result": {"stopReason": reason} | more}


def error(code, message="Internal error", data=None):
    return {"error": {"code": code, "message": message, "data": data}}


def greeting(**fields):
    return {"initialize": [{"result": {"protocolVersion": 1} | fields}]}


ANSWER = [say(REPLY), end()]


def settings_for(folder, *turns, methods=None):
    """Write the script, and return the [agent] table that runs it."""
    script = folder / "script.json"
    script.write_text(json.dumps({"turns": turns or [ANSWER]} | (methods or {})))
    script.with_suffix(".log").write_text("")
    return {"kind": "acp", "command": [sys.executable, "-I", "-S", scripted.__file__, str(script)]}


def play(bench, *turns, methods=None, settings=None, **changes):
    return bench.call(settings=settings_for(bench.folder, *turns, methods=methods) | (settings or {}), **changes)


def received(bench, method=None):
    """The parameters of each request that the agent got for this method, or else the answers to its own requests."""
    messages = [json.loads(line) for line in (bench.folder / "script.log").read_text().splitlines()]
    return [message.get("params", message) for message in messages if message.get("method") == method]


def prompts(bench):
    return [params["prompt"][0]["text"] for params in received(bench, "session/prompt")]


def choices(bench):
    outcomes = [answer["result"]["outcome"] for answer in received(bench)]
    return [outcome.get("optionId", outcome["outcome"]) for outcome in outcomes]
