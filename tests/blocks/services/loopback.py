"""A JSON server on a loopback port that records what it is sent and can be told to misbehave."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


@dataclass
class Reply:
    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)


class Loopback:
    routes = ()
    """(method, path pattern, the name of the method that answers)"""

    def __init__(self):
        self.requests = []
        self.faults = []
        """Replies that are given first, in order. None lets a request through."""
        self.lose_reply_to = None
        """A method: its next request takes effect, and then the connection drops."""
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.service = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.link_url = self.url

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def refusal(self, request):
        """The reply to a request without the right credentials."""

    def answer(self, request):
        self.requests.append(request)
        if reply := (self.faults and self.faults.pop(0)) or self.refusal(request):
            return reply
        for method, pattern, name in self.routes:
            if method == request.method and (match := re.fullmatch(pattern, request.path)):
                return getattr(self, name)(request, *match.groups())
        return Reply({"message": "Not Found"}, 404)

    def sent(self, method):
        return [request for request in self.requests if request.method == method]

    def page(self, request, items):
        size, number = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        following = f"{self.link_url}{request.path}?{urlencode(request.query | {'page': number + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
        return Reply(items[(number - 1) * size : number * size], headers=headers)


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        service, parts = self.server.service, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = service.answer(Request(self.command, parts.path, dict(parse_qsl(parts.query)), headers, body))
        if service.lose_reply_to == self.command:
            service.lose_reply_to = None
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = serve

    def log_message(self, *_):
        pass
