"""The console on waitress, which keeps no log of requests."""

import logging
import socket
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask
from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from ..core.errors import PullerError

THREADS = 8


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise PullerError(
            f"Cannot listen on {host}, port {port}: {error.strerror or error}. "
            "Choose another with --port or --host."
        ) from None


def make_server(
    app: Flask, listening: socket.socket, base_path: str
) -> BaseWSGIServer | MultiSocketServer:
    """A proxy may pass `base_path` on, or strip it."""

    def with_a_path(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        environ["PATH_INFO"] = environ["PATH_INFO"] or "/"
        return app(environ, start)

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    return create_server(
        with_a_path,
        sockets=[listening],
        url_prefix=base_path,
        threads=THREADS,
        ident="puller",
        max_request_body_size=2**16,
        clear_untrusted_proxy_headers=False,  # X-Forwarded-Proto only makes the cookie stricter
    )
