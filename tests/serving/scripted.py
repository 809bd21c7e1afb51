"""A chat server on loopback that does what a test tells it to."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Response:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0.0
    torn: bool = False  # hang up half-way through the body


def completion(*texts, finish="stop", **how):
    choices = [
        {"index": index, "finish_reason": finish, "message": {"content": text}}
        for index, text in enumerate(texts)
    ]
    usage = {"prompt_tokens": 10, "completion_tokens": 3 * len(texts)}
    return Response({"choices": choices, "usage": usage}, **how)


def error(status, message="sorry", **how):
    return Response({"error": {"message": message}}, status, **how)


class Scripted(ThreadingHTTPServer):
    """Plays `script`, a response for each request, and then answers with `usual(request)`."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = []
        self.usual = lambda request: completion(*["7"] * request.get("n", 1))
        self.requests, self.times, self.keys = [], [], []
        self.active = self.most_active = 0
        self.lock, self.closing = threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.times.append(time.monotonic())
            server.keys.append(self.headers["Authorization"])
            response = server.script.pop(0) if server.script else server.usual(request)
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        server.closing.wait(response.delay)
        with server.lock:
            server.active -= 1
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        headers = {"Content-Type": "application/json", "Content-Length": len(text)}
        with suppress(OSError):  # the client may have given up
            self.send_response(response.status)
            for name, value in (headers | response.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text[: len(text) // 2 if response.torn else None].encode())

    def log_message(self, *_):
        pass
