"""Who may come in: tokens, the cookie that a sign-in leaves, a trusted proxy, hosts and origins."""

import hmac
import ipaddress
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from hashlib import sha256
from urllib.parse import urlsplit

from flask import Request
from itsdangerous import TimestampSigner

from ..core.clock import Deadline

COOKIE_SECONDS = 14 * 86_400
LINK_SECONDS = 15 * 60

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class Role(Enum):
    OPERATOR = "operator"
    VIEWER = "viewer"  # sees figures, and changes nothing


@dataclass(frozen=True)
class Proxy:
    """It has signed the user in, and names them in a header."""

    networks: Sequence[Network]
    header: str
    operators: Sequence[str]  # if any are named, all other users are viewers


@dataclass(frozen=True)
class Gate:
    tokens: dict[Role, str] = field(repr=False)
    hosts: Sequence[str] = ()  # names besides localhost
    proxy: Proxy | None = None
    # Stands for the operator's token in a printed link, so that no log comes to hold the token.
    link_code: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    link_expires: Deadline = field(default_factory=lambda: Deadline.after(LINK_SECONDS))

    def role_of_token(self, given: str) -> Role | None:
        return next((role for role, token in self.tokens.items() if _same(given, token)), None)

    def role_of_link(self, given: str) -> Role | None:
        is_code = _same(given, self.link_code) and not self.link_expires.has_passed
        return Role.OPERATOR if is_code else self.role_of_token(given)

    def role_of_request(self, request: Request, cookie: str | None) -> Role | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        by_token = self.role_of_token(token.strip()) if scheme.lower() == "bearer" else None
        by_cookie = (
            r for r in self.tokens if self._signer(r).validate(cookie or "", COOKIE_SECONDS)
        )
        return by_token or self._role_from_proxy(request) or next(by_cookie, None)

    def cookie_for(self, role: Role) -> str:
        """It is signed with the token, so a new token signs everybody out."""
        return self._signer(role).sign(role.value).decode()

    def knows_host(self, host: str) -> bool:
        """Another site can point its own name at this machine, but cannot be an address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in ("localhost", *self.hosts) or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def is_from_here(self, request: Request) -> bool:
        """Whether a write comes from one of our own pages, or from a program with a token."""
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
        if site:
            return site in ("same-origin", "none")
        if origin:
            host = origin.partition("://")[2].lower()
            return host == request.host.lower() or host in self.hosts
        return request.headers.get("Authorization", "").lower().startswith("bearer ")

    def _role_from_proxy(self, request: Request) -> Role | None:
        user = request.headers.get(self.proxy.header, "").strip().lower() if self.proxy else ""
        if not (self.proxy and user and request.remote_addr):
            return None
        peer = ipaddress.ip_address(request.remote_addr)
        if not any(peer in network for network in self.proxy.networks):
            return None
        is_operator = not self.proxy.operators or user in self.proxy.operators
        return Role.OPERATOR if is_operator else Role.VIEWER

    def _signer(self, role: Role) -> TimestampSigner:
        return TimestampSigner(
            self.tokens[role], f"puller console {role.value}", digest_method=sha256
        )


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
