"""Loopback servers for Lab to talk to. They run in this process, so their CPU is not Lab's."""

import importlib
import os
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .model import UnavailableError
from .process import environment


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Message
    body: bytes


# Gives the reply's header lines, a blank line and its body, as a CGI program does.
Responder = Callable[[Request], bytes]


class Answers:
    """The result of every script on a stub runtime, with a count of how often it was given."""

    def __init__(self, delay: float = 0) -> None:
        self.count = 0
        self._delay = delay
        self._lock = threading.Lock()

    def give(self) -> bytes:
        if self._delay:
            time.sleep(self._delay)
        with self._lock:
            self.count += 1
        return b"true"


@contextmanager
def http_server(respond: Responder) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def read_body(self) -> bytes:
            if self.headers["Transfer-Encoding"] != "chunked":
                return self.rfile.read(int(self.headers["Content-Length"] or 0))
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:size]
            self.rfile.readline()
            return body

        def answer(self) -> None:
            reply = respond(Request(self.command, self.path, self.headers, self.read_body()))
            length = len(reply.partition(b"\r\n\r\n")[2])
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n%s" % (length, reply))

        def do_GET(self) -> None:
            self.answer()

        def do_POST(self) -> None:
            self.answer()

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def git_backend(root: Path) -> Responder:
    """Serves the repositories in `root` through `git http-backend`."""

    def respond(request: Request) -> bytes:
        path, _, query = request.target.partition("?")
        variables = environment() | {
            "GIT_PROJECT_ROOT": os.fspath(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        return subprocess.check_output(["git", "http-backend"], input=request.body, env=variables)

    return respond


@contextmanager
def http_runtime(answers: Answers) -> Iterator[str]:
    with http_server(lambda _: b"Content-Type: application/json\r\n\r\n" + answers.give()) as url:
        yield url


def field(number: int, value: int | bytes) -> bytes:
    """A protobuf field. Every number and length here is below 128, so each is one byte."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value


@contextmanager
def wire_runtime(answers: Answers) -> Iterator[str]:
    """The one-shot part of Wire v1, on grpcio."""
    try:
        grpc = importlib.import_module("grpc")
    except ImportError:
        raise UnavailableError("needs the Python package grpcio") from None

    def new_id() -> bytes:
        return field(1, str(uuid.uuid4()).encode())

    def connect(_: bytes, context: Any) -> Iterator[bytes]:
        ended = threading.Event()
        if context.add_callback(ended.set):
            protocol = field(1, b"ferret.wire") + field(2, b"v1")
            yield field(3, new_id()) + field(4, protocol) + field(6, b"stub") + field(7, 1)
            ended.wait()

    def read_output(*_: object) -> Iterator[bytes]:
        result = answers.give()
        header = field(1, b"application/json") + field(2, len(result)) + field(3, 1)
        for frame in field(1, header), field(2, result), field(3, field(1, len(result))):
            yield field(1, frame)

    unary, stream = grpc.unary_unary_rpc_method_handler, grpc.unary_stream_rpc_method_handler
    done = unary(lambda *_: b"")
    services = {
        "RuntimeService": {
            "Connect": stream(connect),
            "Run": unary(lambda *_: field(1, field(1, new_id()) + field(3, 1))),
            "CloseConnection": done,
        },
        "ExecutionService": {"ReadExecutionOutput": stream(read_output), "ReleaseExecution": done},
    }
    handlers = [
        grpc.method_handlers_generic_handler(f"ferret.wire.v1.{name}", methods)
        for name, methods in services.items()
    ]
    server = grpc.server(ThreadPoolExecutor(32), handlers)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"wire+tcp://127.0.0.1:{port}"
    finally:
        server.stop(grace=None).wait()
