"""A web server on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Site:
    """`pages` maps a path to its content, a status, or a function of the handler."""

    def __init__(self, port, pages):
        self.url = f"http://127.0.0.1:{port}"
        self.pages = pages
        self.requests = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.site.requests.append(path)
        page = self.server.site.pages.get(path, 404)
        if callable(page):
            page(self)
        elif isinstance(page, int):
            self.answer(page)
        else:
            self.answer(200, page)

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, content=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(pages, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.site = Site(server.server_port, pages)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.site.url = server.site.url.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.site
        finally:
            server.shutdown()
