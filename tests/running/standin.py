"""A server on 127.0.0.1 that plays one provider's quirk, and otherwise rules as the mock does."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.mock_judge import Ruling, vector

HANG_UP = "hang up"


@dataclass
class Call:
    number: int
    path: str
    headers: Message
    body: dict

    @property
    def prompt(self):
        return next(m["content"] for m in self.body["messages"] if m["role"] == "user")

    @property
    def tokens(self):
        return sum(len(message["content"]) for message in self.body["messages"]) // 4

    @property
    def ruling(self):
        return Ruling(self.prompt, lambda at: False, "").choice()["message"]["content"]

    def says(self, text, usage=None, **choice):
        choice = {
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop",
        } | choice
        usage = {"prompt_tokens": self.tokens, "completion_tokens": 50} | (usage or {})
        return 200, {"choices": [choice] * self.body.get("n", 1), "usage": usage}, {}

    def usual(self):
        if "input" not in self.body:
            return self.says(self.ruling)
        return 200, {"data": [{"embedding": vector(text, None)} for text in self.body["input"]]}, {}


def refusal(status, message, headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, headers or {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with self.server.lock:
            call = Call(len(self.server.calls) + 1, self.path, self.headers, body)
            self.server.calls.append(call)
        answer = self.server.rule(call) or call.usual()
        if answer == HANG_UP:
            return
        status, reply, headers = answer
        content = json.dumps(reply).encode()
        headers |= {"content-type": "application/json", "content-length": len(content)}
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        pass  # a run that stops leaves requests half sent


@contextmanager
def standin(rule=lambda call: None):
    """`rule(call)` gives a status, a body and headers, or nothing for the usual reply."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.rule, server.calls, server.lock = rule, [], threading.Lock()
        server.root = f"http://127.0.0.1:{server.server_port}"
        server.url = f"{server.root}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
