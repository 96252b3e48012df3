"""A real MinIO on 127.0.0.1, and a relay in front of it that counts requests and can fail."""

import http.client
import os
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

BUCKET, KEY_ID, SECRET = "crawls", "tester-id", "tester/s3cret+right"


class Minio:
    def __init__(self, directory):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        (directory / "data" / BUCKET).mkdir(parents=True)
        environment = {"PATH": os.environ["PATH"], "HOME": str(directory), "MINIO_CI_CD": "on"}
        environment |= {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET}
        environment |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}", directory / "data"]
        log = directory / "minio.log"
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, env=environment, stdout=file, stderr=file)
        deadline = time.monotonic() + 60
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail(f"MinIO did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def _is_ready(self):
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200

    def kill(self):
        self.process.kill()
        self.process.wait(30)


def access_to(port):
    """As Scrapy settings or as environment variables. With keys given, obstore seeks none of the machine's."""
    return {
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }


class Service:
    """Answers with `answer(request)`: a status, headers and a body. It keeps its port when it is started again."""

    def __init__(self, answer):
        self.answer, self.port, self.requests = answer, 0, []
        self.start()

    def start(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                service.requests.append(self)
                status, headers, body = service.answer(self)
                self.send_response_only(status)
                for name, value in ({"Content-Length": len(body)} | headers | {"Connection": "close"}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    kill = stop


class Relay(Service):
    """Stopping and starting it is an outage, and takes far less time than a start of MinIO."""

    def __init__(self, minio, url):
        self._minio, self.url = minio, url
        super().__init__(self.pass_on)

    def pass_on(self, request):
        with closing(http.client.HTTPConnection("127.0.0.1", self._minio.port)) as connection:
            connection.request(request.command, request.path, request.body, dict(request.headers))
            response = connection.getresponse()
            headers = {name: value for name, value in response.getheaders() if name != "Transfer-Encoding"}
            return response.status, headers, response.read()
