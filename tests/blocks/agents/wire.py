"""One model turn, as each wire API streams it."""

import json
import struct
import uuid
import zlib
from dataclasses import dataclass

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20


@dataclass(frozen=True)
class Tokens:
    """What one request is said to have used."""

    input: int = INPUT_TOKENS
    output: int = OUTPUT_TOKENS
    cached: int = 0
    """A part of `input`."""
    thinking: int = 0
    """A part of `output`."""

    @property
    def total(self):
        return self.input + self.output


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _named(*events):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def anthropic(model, text, tool, tokens):
    if tool:
        block = {"type": "tool_use", "id": _id("toolu"), "name": tool[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(tool[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    # Anthropic alone counts cached tokens beside the input. It does not tell thinking from other output.
    usage = {"input_tokens": tokens.input - tokens.cached, "cache_read_input_tokens": tokens.cached, "output_tokens": 1}
    return _named(
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None},
            "usage": {"output_tokens": tokens.output},
        },
        {"type": "message_stop"},
    )


def chat(model, text, tool, tokens):
    head = {"id": _id("chatcmpl"), "object": "chat.completion.chunk", "created": 1, "model": model}
    delta = {"content": text}
    if tool:
        function = {"name": tool[0], "arguments": json.dumps(tool[1])}
        delta = {"tool_calls": [{"index": 0, "id": _id("call"), "type": "function", "function": function}]}
    usage = {
        "prompt_tokens": tokens.input,
        "prompt_tokens_details": {"cached_tokens": tokens.cached},
        "completion_tokens": tokens.output,
        "completion_tokens_details": {"reasoning_tokens": tokens.thinking},
        "total_tokens": tokens.total,
    }
    chunks = [
        {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}]},
        {"choices": [], "usage": usage},
    ]
    return [*(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks), "data: [DONE]\n\n"]


def responses(model, text, tool, tokens):
    item = {"type": "message", "id": _id("msg"), "role": "assistant", "status": "completed"}
    item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
    if tool:
        item = {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "name": tool[0]}
        item["arguments"] = json.dumps(tool[1])
    response = {"id": _id("resp"), "object": "response", "model": model}
    usage = {
        "input_tokens": tokens.input,
        "input_tokens_details": {"cached_tokens": tokens.cached},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.thinking},
        "total_tokens": tokens.total,
    }
    deltas = []
    if not tool:
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        deltas.append({"type": "response.output_text.delta", "delta": text} | place)
    return _named(
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {
            "type": "response.completed",
            "response": response | {"status": "completed", "output": [item], "usage": usage},
        },
    )


def gemini(model, text, tool, tokens):
    part = {"functionCall": {"name": tool[0], "args": tool[1]}} if tool else {"text": text}
    # Google alone counts thinking beside the output.
    usage = {
        "promptTokenCount": tokens.input,
        "cachedContentTokenCount": tokens.cached,
        "candidatesTokenCount": tokens.output - tokens.thinking,
        "thoughtsTokenCount": tokens.thinking,
        "totalTokenCount": tokens.total,
    }
    chunks = [
        {"candidates": [{"content": {"role": "model", "parts": [part]}}]},
        {
            "candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        },
    ]
    return [f"data: {json.dumps(chunk | {'modelVersion': model})}\n\n" for chunk in chunks]


def bedrock(model, text, tool, tokens):
    events = [("messageStart", {"role": "assistant"})]
    delta = {"text": text}
    if tool:
        start = {"toolUse": {"toolUseId": _id("tooluse"), "name": tool[0]}}
        events.append(("contentBlockStart", {"contentBlockIndex": 0, "start": start}))
        delta = {"toolUse": {"input": json.dumps(tool[1])}}
    usage = {"inputTokens": tokens.input - tokens.cached, "outputTokens": tokens.output, "totalTokens": tokens.total}
    events += [
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}),
        ("contentBlockStop", {"contentBlockIndex": 0}),
        ("messageStop", {"stopReason": "tool_use" if tool else "end_turn"}),
        ("metadata", {"usage": usage | {"cacheReadInputTokens": tokens.cached}, "metrics": {"latencyMs": 1}}),
    ]
    return [_aws_event(name, payload) for name, payload in events]


def _aws_event(name, payload):
    """One message of AWS's binary event stream."""
    headers = b""
    for key, value in {":message-type": "event", ":event-type": name}.items():
        headers += bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


ENDPOINTS = {
    "/converse-stream": bedrock,
    "/messages": anthropic,
    "/chat/completions": chat,
    "/responses": responses,
    ":streamGenerateContent": gemini,
}
CHUNKS_BEFORE_A_CUT = {anthropic: 3, chat: 1, responses: 3, gemini: 1}


def refusal(api, status, retry_after):
    """The body of an HTTP error, in each provider's own shape."""
    message = {429: "Too many requests.", 401: "The key is not valid."}.get(status, "Something broke.")
    if api is gemini:
        error = {"code": status, "message": message}
        error["status"] = {429: "RESOURCE_EXHAUSTED", 401: "UNAUTHENTICATED"}.get(status, "INTERNAL")
        if retry_after:
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{retry_after}s"}]
        return {"error": error}
    kind = {429: "rate_limit_error", 401: "authentication_error"}.get(status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def cacheable(body):
    """A request's tools, instructions and messages, in the order in which a provider's cache reads them."""
    head = [body.get(key) for key in ("model", "tools", "system", "instructions", "systemInstruction")]
    messages = body.get("messages") or body.get("input") or body.get("contents")
    return _as_the_model_sees([*head, *messages])


def _as_the_model_sees(value):
    """Drop the cache markers and Copilot's own notes, which no model reads, and spell a lone text one way."""
    if isinstance(value, list):
        return [_as_the_model_sees(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        if item is not None and not key.endswith("cache_control") and key != "__copilotMessageSource":
            kept[key] = _as_the_model_sees(item)
    # Copilot saves a tool's arguments as data, and spaces them differently when it resumes.
    if isinstance(kept.get("arguments"), str):
        kept["arguments"] = json.loads(kept["arguments"])
    if isinstance(kept.get("content"), str):
        kept["content"] = [{"type": "text", "text": kept["content"]}]
    return kept


def tool_results(value):
    """What tools have answered so far in a request, whatever its API."""
    if isinstance(value, list):
        return [result for item in value for result in tool_results(item)]
    if not isinstance(value, dict):
        return []
    answers = value.get("type") in ("tool_result", "function_call_output") or value.get("role") == "tool"
    answers = answers or "functionResponse" in value or "toolResult" in value
    return [json.dumps(value)] if answers else tool_results(list(value.values()))
