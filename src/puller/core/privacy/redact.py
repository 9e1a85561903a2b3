"""Remove credentials from a payload before it is stored."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from ..errors import TooDeep
from ..json_tree import dump

REDACTED = "[redacted]"
DEEPEST = 800

# Whole names only, without case or punctuation: leadid_token is consent evidence, not a secret.
HEADERS = {"authorization", "proxyauthorization", "cookie", "setcookie"}
NAMES = HEADERS | {
    *("apikey", "apisecret", "apitoken", "accesskey", "secretkey", "privatekey", "secret"),
    *("token", "accesstoken", "refreshtoken", "idtoken", "authtoken", "bearertoken", "jwt"),
    *("sessiontoken", "privatetoken", "resumetoken", "oauthtoken", "oauthtokensecret"),
    *("password", "passwd", "pwd", "passphrase", "newpassword", "passwordconfirmation"),
    *("clientsecret", "consumersecret", "appsecret", "signingsecret", "webhooksecret"),
    *("secretaccesskey", "awssecretaccesskey", "hapikey", "ocpapimsubscriptionkey"),
    *("xapikey", "cfaccessclientsecret", "cfaccessjwtassertion", "cfaccesstoken"),
}
CUSTOM_HEADER = re.compile(
    r"x-(?!idempotency|leadid)([\w-]+-)?(\w*key|token|secret|password|auth(orization)?)"
)
QUERY_NAMES = {"key", "auth", "signature", "sig"}  # secrets in a URL, and nowhere else
PAIR_VALUES = ("value", "values", "stringValue")  # as in {"name": "Authorization", "value": ...}
BY_NODE_NAME = {"runData", "pinData", "connections", "waitingExecution", "waitingExecutionSource"}
ERROR_FIELDS = {"error", "errorMessage", "message", "messages", "description", "stack"}

# Secrets inside text: URLs, code, JSON in a string, header lines.
NAMED = re.compile(r"""(?<![\w-])([A-Za-z][\w-]{1,40}+)\\*["']?\]?[ \t]{0,20}+([:=])""")
QUOTED = re.compile(r"""\s{0,20}(?:\\+"(.*?)\\+"|"((?:[^"\\]|\\.)*+)"|'([^']*)'|`([^`]*)`)""")
WORD = re.compile(r"""([^\s&"'\\;,)<>]+)""")
LINE = re.compile(r""" ?([^\r\n"'\\]+)""")
SHAPED = re.compile(
    r"://[^/\s:@]{0,200}:([^/\s@]{1,200})@"
    r"|Bearer ((?=[\w.~+/-]{0,200}[\d_-])[\w.~+/=-]{8,})"
    r"|Basic ((?=[A-Za-z+/]{0,200}[\d=])[A-Za-z\d+/]{12,}=*)"
    r"|(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)"
    r"|api\.telegram\.org/bot([\w:-]+)"
    r"""|"name" ?: ?"(?i:authorization|cookie|x-api-key)" ?,\s*"value" ?: ?"([^"]+)\""""
)


class Redactor:
    """`names` adds to the well-known ones. `known` are values to remove wherever they stand."""

    def __init__(self, names: Iterable[str] = (), known: Iterable[str] = ()) -> None:
        self._names = NAMES | {_squeeze(name) for name in names} - {""}
        self._known = _whole(set(known))
        # Most keys and texts repeat, so remembering the harmless ones saves most of the work.
        self._plain_keys: set[str] = set()
        self._plain_texts: set[str] = set()

    def clean(self, tree: dict[str, Any], found: set[str]) -> str:
        """Redact the tree in place, and return its JSON. `found` gains the values removed."""
        for cache in (self._plain_keys, self._plain_texts):
            if len(cache) > 5000:
                cache.clear()
        self._walk(tree, found, 0, by_node_name=False)
        text = dump(tree)
        whole = _whole(found) | self._known
        every = whole | _parts(whole)
        if len(every) > 50 or any(dump(value)[1:-1] in text for value in every):
            _Repeats(whole, every).remove(tree, in_error=False)
            text = dump(tree)
        return text

    def _walk(self, node: Any, found: set[str], depth: int, by_node_name: bool) -> None:
        if depth > DEEPEST:
            raise TooDeep("the payload nests too deeply")
        is_dict = type(node) is dict
        if is_dict and not by_node_name and not self._plain_keys.issuperset(node):
            self._redact_fields(node, found)
        for key, value in node.items() if is_dict else enumerate(node):
            kind = type(value)
            if kind is str:
                suspect = ":" in value or "=" in value or "Bearer " in value or "Basic " in value
                if suspect and value not in self._plain_texts:
                    node[key] = self._redact_text(value, found)
            elif value and (kind is dict or kind is list):
                self._walk(value, found, depth + 1, depth < 3 and key in BY_NODE_NAME)

    def _redact_fields(self, fields: dict[str, Any], found: set[str]) -> None:
        for key in fields.keys() - self._plain_keys:
            name = fields.get("name", fields.get("key")) if key in PAIR_VALUES else key
            is_query_key = key == "value" and name in ("key", "auth")
            if not (is_query_key or (isinstance(name, str) and self._is_secret(name))):
                if key not in PAIR_VALUES:
                    self._plain_keys.add(key)
            elif fields[key] and fields[key] is not True:
                found.update(_texts(fields[key]))
                fields[key] = REDACTED

    def _is_secret(self, name: str) -> bool:
        return _squeeze(name) in self._names or bool(CUSTOM_HEADER.fullmatch(name.lower()))

    def _redact_text(self, text: str, found: set[str]) -> str:
        matches = list(SHAPED.finditer(text))
        for named in NAMED.finditer(text):
            name, end = named[1].lower(), named.end()
            in_query = name in QUERY_NAMES and text[named.start() - 1] in "?&"
            if in_query or self._is_secret(name):
                is_header = _squeeze(name) in HEADERS or name.startswith("x-")
                bare = WORD if named[2] == "=" else LINE if is_header else QUOTED
                if value := QUOTED.match(text, end) or bare.match(text, end):
                    matches.append(value)
        if not matches and len(text) < 4000:
            self._plain_texts.add(text)

        pieces, done = [], 0
        for start, end in sorted(match.span(match.lastindex or 0) for match in matches):
            found.add(text[start:end])
            if start >= done:
                pieces += [text[done:start], REDACTED]
            done = max(done, end)
        return "".join([*pieces, text[done:]])


class _Repeats:
    """Removes values that were found under a secret name from where else they stand.

    A short or personal value, or one cookie, is removed from errors only: elsewhere it is likely a
    lead's data, such as a consent token that the form also keeps in a cookie.
    """

    def __init__(self, whole: set[str], every: set[str]) -> None:
        self._all = sorted(every, key=lambda value: (-len(value), value))
        self._long = {value for value in whole if len(value) >= 16 and "@" not in value}
        self._few = [value for value in self._all if value in self._long][:50]

    def remove(self, node: Any, in_error: bool) -> None:
        for key, value in node.items() if type(node) is dict else enumerate(node):
            is_error = in_error or key in ERROR_FIELDS
            if type(value) is str:
                for secret in self._all if is_error else self._few:
                    value = value.replace(secret, REDACTED)
                node[key] = REDACTED if value in self._long else value
            elif type(value) in (dict, list):
                self.remove(value, is_error)


def _squeeze(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _texts(value: Any) -> list[str]:
    texts, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str | int):
            texts.append(str(value))
    return texts


def _whole(values: set[str]) -> set[str]:
    """The values, and the token after "Bearer" or "Basic"."""
    tokens = (match[1] for value in values if (match := re.fullmatch(r"\w+ (\S{8,})", value)))
    return {value for value in (*values, *tokens) if len(value) >= 5 and value not in REDACTED}


def _parts(values: set[str]) -> set[str]:
    """What else an error may repeat: the value of one cookie, or a value as it stood in a URL."""
    cookies = (part for v in values if "=" in v for part in re.findall(r"=([^\s;]{8,})", v))
    return {*cookies, *(quote(value, safe="") for value in values if not value.isalnum())}
