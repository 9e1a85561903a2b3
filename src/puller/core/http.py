"""One HTTP request, with a hard deadline and a size limit."""

import math
import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException

import requests
import urllib3
from requests.structures import CaseInsensitiveDict

from . import sockets
from .clock import NEVER
from .connections import Connection, Connections
from .errors import OutOfTime, TooLarge, Unanswered

OWN_HEADERS = {"User-Agent": "n8n-puller", "Accept-Encoding": "gzip"}


class Broken(Unanswered):
    """The connection failed. Another try may work."""


class SourceTooSlow(Exception):
    """This request is slow, and other sources are waiting."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes | bytearray

    @property
    def retry_after(self) -> float | None:
        """In seconds."""
        value = self.headers.get("Retry-After", "").strip()
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value):
            return float(value)
        date = parsedate_tz(value)
        try:
            return mktime_tz(date) - time.time() if date else None
        except (ValueError, OverflowError):  # such as the year 99999
            return None


@dataclass(frozen=True)
class Question:
    """A request that has been sent, and whose answer has yet to be read."""

    connection: Connection
    asked_at: float  # on the monotonic clock

    @property
    def is_answered(self) -> bool:
        return self.connection.has_answer

    def drop(self) -> None:
        """Close the connection. Does nothing if the answer has already been read."""
        self.connection.close()


@dataclass(frozen=True)
class Unsent:
    """A request that could not be sent ahead. Reading its answer raises the error."""

    error: Unanswered
    asked_at: float

    def drop(self) -> None:
        pass


class Http:
    """An HTTP client that ignores proxy environment variables and .netrc.

    It follows no redirect, because the API key would be sent to the new address. Its errors never
    quote a URL, which may be a secret.
    """

    def __init__(
        self,
        poll: Callable[[], None],
        timeout: float,
        proxy: str | None = None,
        ca: str | None = None,
    ) -> None:
        self.poll = poll
        self.timeout = timeout
        self.soft_timeout = math.inf  # seconds until a request raises SourceTooSlow
        self.deadline = NEVER
        self.slowest = 0.0  # the seconds of the slowest request that was answered
        self._polled_at = 0.0
        self._has_proxy = bool(proxy)
        self._connections = Connections(proxy, ca)

    def send(
        self, url: str, headers: Mapping[str, str], limit: int, post: bytes | None = None
    ) -> Reply:
        """GET, or POST if there is a body to `post`. `limit` counts bytes after decompression."""
        question = self.ask(url, headers, post)
        return self.read(question, limit, waiting_since=question.asked_at)

    def ask(self, url: str, headers: Mapping[str, str], post: bytes | None = None) -> Question:
        """Send the request without waiting for the answer.

        The caller must pass the result to `read`, or call its `drop`.
        """
        asked_at = time.monotonic()
        request = requests.Request(
            "GET" if post is None else "POST", url, {**OWN_HEADERS, **headers}, data=post
        )
        with self._watched(asked_at, "the proxy" if self._has_proxy else "the connection"):
            return Question(self._connections.send_request(request.prepare()), asked_at)

    def read(self, question: Question, limit: int, waiting_since: float | None = None) -> Reply:
        """Wait for the answer to a request that `ask` has sent, and read it.

        `timeout` and `soft_timeout` count from `waiting_since`, which defaults to now. So the
        caller's own work between `ask` and `read` does not count against them.
        """
        waiting_since = waiting_since or time.monotonic()
        with closing(question.connection), self._watched(waiting_since, "the connection"):
            busy_since = waiting_since if question.is_answered else question.asked_at
            head = question.connection.read_head()
            body = bytearray()
            for chunk in question.connection.read_body(head):
                body += chunk
                if len(body) > limit:
                    raise TooLarge(f"the answer is larger than {limit:,} bytes")
        self.slowest = max(self.slowest, time.monotonic() - busy_since)
        return Reply(head.status, CaseInsensitiveDict(head.getheaders()), body)

    def pause(self, seconds: float) -> None:
        started = time.monotonic()
        while seconds > 0 and (left := seconds - self._wake(started)) > 0:
            time.sleep(min(left, sockets.WAKE_SECONDS))

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def _watched(self, started: float, link: str) -> Iterator[None]:
        """Apply the timeouts and the deadline to the sockets that the block uses.

        `link` names what failed in an error message: the proxy or the connection.
        """

        def watch() -> None:
            if self._wake(started) > self.timeout:
                raise Unanswered(f"no full answer came within {self.timeout:g} seconds")

        self._wake(started)
        sockets.watch.set(watch)
        try:
            yield
        except (OSError, HTTPException, urllib3.exceptions.HTTPError, UnicodeError) as error:
            raise _explain(error, link) from None

    def _wake(self, started: float) -> float:
        now = time.monotonic()
        if now - self._polled_at >= sockets.WAKE_SECONDS:
            self._polled_at = now
            self.poll()
        if now - started > self.soft_timeout:
            raise SourceTooSlow
        if self.deadline.has_passed:
            raise OutOfTime("no full answer came before the time of this pull was up")
        return now - started


def _explain(error: BaseException, link: str) -> Unanswered:
    """Name the root cause, which requests and urllib3 wrap in several layers."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Unanswered(
                f"its TLS certificate is not trusted ({cause.verify_message}). "
                "If a private CA signed it, add the source with --ca FILE"
            )
        if isinstance(cause, OSError) and not isinstance(cause, requests.RequestException):
            return Broken(f"{link} failed ({cause.strerror or cause})")
        cause = cause.__cause__ or cause.__context__
    return Broken(f"{link} gave a cut-off or garbled answer ({type(error).__name__})")
