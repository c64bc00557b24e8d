"""A proxy on loopback before MinIO, which answers as S3 servers and lines do on a bad day."""

import http.client
import re
import ssl
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CUT = object()  # A fault's answer: the connection is closed.


def refusal(status, code):
    return status, f"<Error><Code>{code}</Code></Error>".encode()


class Proxy(ThreadingHTTPServer):
    """`fault` takes each request. It returns None to pass it on, or CUT, or a status and a body."""

    request_queue_size = 128

    def __init__(self, minio, certificate=None):
        super().__init__(("127.0.0.1", 0), Request)
        self.minio, self.fault = minio, lambda request: None
        self.delay = 0.0  # Seconds, for each request.
        self.bytes_per_second = None  # Of the line that all uploads share.
        self.clock = 0  # Seconds by which the server seems to be ahead.
        self.log, self.received, self.line = [], 0, threading.Lock()  # The log has each method and path.
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up."""


class Request(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, upstream = "HTTP/1.1", True, None

    def log_message(self, *_):
        pass

    def serve(self):
        self.body = self._read()
        self.server.log.append((self.command, self.path))
        time.sleep(self.server.delay)
        if (answer := self.server.fault(self) or self.pass_on()) is CUT:
            self.close_connection = True
            return
        status, body, headers = (*answer, {})[:3]
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def _read(self):
        left, blocks = int(self.headers.get("Content-Length", 0)), []
        while left and (block := self.rfile.read(min(left, 2**16))):
            with self.server.line:
                self.server.received += len(block)
                if self.server.bytes_per_second:
                    time.sleep(len(block) / self.server.bytes_per_second)
            left -= len(block)
            blocks.append(block)
        return b"".join(blocks)

    def pass_on(self):
        """With its Host as it is, which the signature covers."""
        self.upstream = self.upstream or http.client.HTTPConnection("127.0.0.1", self.server.minio.port)
        try:
            self.upstream.request(self.command, self.path, self.body, dict(self.headers))
            body = (answer := self.upstream.getresponse()).read()
        except OSError:
            return CUT
        kept = ("ETag", "Last-Modified", "Content-Range", *["Content-Length"] * (self.command == "HEAD"))
        headers = {name: answer.headers[name] for name in kept if name in answer.headers}
        if shift := timedelta(seconds=self.server.clock):
            if written := headers.get("Last-Modified"):
                headers["Last-Modified"] = format_datetime(parsedate_to_datetime(written) + shift, True)

            def shifted(found):
                return (datetime.fromisoformat(found[0].decode()) + shift).isoformat().encode()

            body = re.sub(rb"(?<=<LastModified>)[^<]+", shifted, body)
        return answer.status, body, headers

    def finish(self):
        with suppress(AttributeError):
            self.upstream.close()
        super().finish()
