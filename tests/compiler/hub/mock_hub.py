"""A Hugging Face hub on this machine. Like the real one, it redirects for large files."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

REPOSITORY = "owner/model"
FORMER_NAME = "owner/former"
COMMIT = "c0ffee".ljust(40, "0")


def is_large(name):
    return name.endswith((".gguf", ".safetensors"))


def hash_of(name, data):
    if is_large(name):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=None, sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def send_large(self, hub, name):
        first = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.honours_ranges else 0
        data = hub.served.get(name, hub.files[name])
        sent = None
        if self.command == "GET":
            hub.downloads.append((name, first))
            sent = hub.cuts.pop(0) if hub.cuts else None
        self.reply(206 if first else 200, data[first:], {"ETag": '"of-the-store"'}, sent)

    def do_GET(self):
        hub, path = self.server.hub, unquote(self.path.partition("?")[0])
        authorization = self.headers.get("Authorization")
        if self.server is hub.store:
            hub.tokens_at_store.add(authorization)
            return self.send_large(hub, path[1:])
        if hub.outage:
            return self.reply(hub.outage)
        if FORMER_NAME in path:
            return self.reply(307, headers={"Location": self.path.replace(FORMER_NAME, REPOSITORY)})
        if hub.token and authorization != f"Bearer {hub.token}":
            return self.reply(401)
        if path == f"/api/models/{REPOSITORY}/revision/main":
            listing = {"sha": COMMIT, "siblings": [{"rfilename": name} for name in hub.files]}
            return self.reply(200, json.dumps(listing).encode())
        name = path.removeprefix(f"/{REPOSITORY}/resolve/{COMMIT}/")
        if name not in hub.files:
            return self.reply(404)
        data = hub.files[name]
        if not is_large(name):
            return self.reply(200, data, {"ETag": f'W/"{hash_of(name, data)}"'})
        location = f"http://127.0.0.1:{hub.store.server_port}/{quote(name)}"
        linked = {"X-Linked-Etag": f'"{hash_of(name, data)}"', "X-Linked-Size": len(data)}
        return self.reply(302, headers={"Location": location, **linked})

    def do_HEAD(self):
        self.do_GET()


class Hub:
    """A context manager. `cuts` are the bytes after which the next downloads break off."""

    def __init__(self):
        self.files, self.served, self.cuts = {}, {}, []
        self.token = self.outage = None
        self.honours_ranges = True
        self.downloads, self.tokens_at_store = [], set()
        self.front, self.store = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        self.url = f"http://127.0.0.1:{self.front.server_port}"

    def __enter__(self):
        for server in (self.front, self.store):
            server.hub = self
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        for server in (self.front, self.store):
            server.shutdown()
            server.server_close()
