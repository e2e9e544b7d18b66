"""A SOCKS 5 proxy on loopback that takes every connection to one loopback port, whatever host is asked for."""

import contextlib
import select
import socket
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class SocksProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.target = ("127.0.0.1", urlsplit(target_url).port)
        self.greeting = b"\x05\x00"
        self.hosts = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(257)
        client.sendall(self.server.greeting)
        request = client.recv(262)
        if not request:
            return
        # Five bytes come before the host's name, and two for the port after it.
        self.server.hosts.append(request[5:-2].decode(errors="replace"))
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(self.server.target) as target, contextlib.suppress(ConnectionError):
            _relay(client, target)


def _relay(one, other):
    peers = {one: other, other: one}
    while True:
        readable, _, _ = select.select(list(peers), [], [])
        for source in readable:
            data = source.recv(65536)
            if not data:
                return
            peers[source].sendall(data)
