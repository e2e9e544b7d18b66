"""A scripted model on loopback. It stands in for the provider; the agents that call it are real."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.blocks.agents import wire


@dataclass
class Say:
    text: str


@dataclass
class Reply:
    """The final answer: through the agent's structured-output tool if it offers one, otherwise as text."""

    value: dict


@dataclass
class Tool:
    name: str
    arguments: dict


@dataclass
class Refuse:
    status: int
    retry_after: int | None = None
    headers: dict = field(default_factory=dict)
    body: dict | None = None


@dataclass
class Cut:
    """The stream ends, in good order as far as HTTP can tell, before the turn does."""

    text: str = '{"status": "done", "summary": "Only half'


@dataclass
class TooLong:
    """The response reaches the limit of output tokens, as it does when thinking uses them all."""

    text: str = ""


class Hang:
    pass


@dataclass
class Request:
    body: dict
    headers: dict
    path: str
    raw: bytes
    """The body as it was sent."""

    def added_to(self, earlier):
        """Return the messages that follow those of an earlier request. Fail unless this request begins with it."""
        before = wire.cacheable(earlier.body)
        now = wire.cacheable(self.body)
        for was, is_now in zip(before, now, strict=False):
            assert was == is_now, f"\n{was}\n{is_now}"
        assert len(now) > len(before)
        return now[len(before) :]

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def results(self):
        return wire.tool_results([self.body.get(key) for key in ("messages", "input", "contents")])

    @property
    def tools(self):
        offered = [one for tool in self.body.get("tools") or [] for one in tool.get("functionDeclarations", [tool])]
        offered += [tool.get("toolSpec", {}) for tool in self.body.get("toolConfig", {}).get("tools", [])]
        return {tool.get("function", tool).get("name") for tool in offered}


def in_turn(*turns):
    """A script for one conversation: the next turn after each tool result; the last turn repeats."""
    return lambda request: turns[min(len(request.results), len(turns) - 1)]


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.closing = in_turn(Say("Hello.")), [], threading.Event()
        self.tokens = wire.Tokens()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in wire.ENDPOINTS.items() if path.endswith(ending)), None)
        if not api:
            return self._send(404, "{}")
        received = {name.lower(): value for name, value in self.headers.items()}
        request = Request(json.loads(body), received, path, body)
        self.server.requests.append(request)
        turn = self.server.script(request)
        if isinstance(turn, Hang):
            return self.server.closing.wait()
        if isinstance(turn, Refuse):
            headers = turn.headers | ({"retry-after": turn.retry_after} if turn.retry_after else {})
            return self._send(
                turn.status, json.dumps(turn.body or wire.refusal(api, turn.status, turn.retry_after)), headers
            )
        if isinstance(turn, Reply):
            just_given = "Structured output provided" in str(request.body.get("messages", [])[-1:])
            native = "StructuredOutput" in request.tools and not just_given
            turn = Tool("StructuredOutput", turn.value) if native else Say(json.dumps(turn.value))
        content = ("", (turn.name, turn.arguments)) if isinstance(turn, Tool) else (turn.text, None)
        chunks = api(request.body.get("model", "model"), *content, self.server.tokens)
        if isinstance(turn, Cut):
            chunks = chunks[: wire.CHUNKS_BEFORE_A_CUT[api]]
        if isinstance(turn, TooLong):
            chunks = [chunk.replace('"end_turn"', '"max_tokens"').replace('"stop"', '"length"') for chunk in chunks]
        stream = b"".join(chunks) if api is wire.bedrock else "".join(chunks)
        return self._send(200, stream, {"Content-Type": "text/event-stream"})

    def _send(self, status, content, headers=None):
        data = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
