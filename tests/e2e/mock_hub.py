"""A stand-in for the Hugging Face Hub on loopback, with storage on a second port as the Hub has."""

import hashlib
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPOSITORY = "acme/tiny"
TOKEN = "hf_madeUpForTests"


@dataclass
class Request:
    method: str
    url: str
    headers: dict[str, str]
    is_to_storage: bool

    @property
    def name(self) -> str:
        return unquote(self.url.rpartition("/")[2])


@dataclass
class Reply:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


def etag_of(name: str, contents: bytes) -> str:
    if name.endswith(".safetensors"):
        return hashlib.sha256(contents).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(contents) + contents).hexdigest()


class MockHub:
    """Serves one repository. `tamper` may change each reply before it is sent."""

    def __init__(self, tls: ssl.SSLContext | None = None):
        self.commits: dict[str, dict[str, bytes]] = {}
        self.branches: dict[str, str] = {}
        self.requests: list[Request] = []
        self.is_gated = False
        self.honours_ranges = True
        self.tamper: Callable[[Request, Reply], None] = lambda request, reply: None
        self._servers: list[ThreadingHTTPServer] = []
        self.url = self._serve(is_storage=False, tls=tls)
        self.storage_url = self._serve(is_storage=True, tls=None)

    def publish(self, files: dict[str, bytes], branch: str = "main") -> str:
        commit = hashlib.sha1(b"%d" % len(self.commits)).hexdigest()
        self.commits[commit] = files
        self.branches[branch] = commit
        return commit

    def downloads(self) -> list[Request]:
        return [r for r in self.requests if r.method == "GET" and not r.is_to_storage]

    def close(self) -> None:
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def _reply(self, request: Request) -> Reply:
        repository, _, rest = urlsplit(request.url).path[1:].partition("/resolve/")
        revision = unquote(rest.partition("/")[0])
        commit = self.branches.get(revision, revision)
        if repository != REPOSITORY:
            return Reply(401, {"X-Error-Message": "Invalid username or password."})
        is_let_in = (
            request.is_to_storage or request.headers.get("Authorization") == f"Bearer {TOKEN}"
        )
        if self.is_gated and not is_let_in:
            return Reply(401, {"X-Error-Code": "GatedRepo"})
        if commit not in self.commits:
            return Reply(404, {"X-Error-Code": "RevisionNotFound"})
        contents = self.commits[commit].get(request.name)
        if contents is None:
            return Reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})

        etag = f'"{etag_of(request.name, contents)}"'
        headers = {} if request.is_to_storage else {"X-Repo-Commit": commit, "ETag": f"W/{etag}"}
        if request.name.endswith(".safetensors") and not request.is_to_storage:
            location = f"{self.storage_url}/{repository}/resolve/{rest}"
            linked = {"X-Linked-Etag": etag, "X-Linked-Size": str(len(contents))}
            return Reply(
                302, headers | linked | {"ETag": '"other"', "Location": location}, b"Found"
            )
        if "Range" in request.headers and self.honours_ranges:
            first = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            headers["Content-Range"] = f"bytes {first}-{len(contents) - 1}/{len(contents)}"
            return Reply(206, headers, contents[first:])
        return Reply(200, headers, contents)

    def _serve(self, is_storage: bool, tls: ssl.SSLContext | None) -> str:
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                request = Request(self.command, self.path, dict(self.headers), is_storage)
                hub.requests.append(request)
                reply = hub._reply(request)
                reply.headers["Content-Length"] = str(len(reply.body))
                hub.tamper(request, reply)
                self.send_response(reply.status)
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(reply.body)

            do_GET = do_HEAD = answer  # noqa: N815

            def log_message(self, *arguments):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._servers.append(server)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
