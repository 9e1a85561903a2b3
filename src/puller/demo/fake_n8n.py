"""The part of n8n's public API that the puller uses, in memory, with the quirks of 1.x or 2.x.

tests/n8n/test_contract.py holds this and the real n8n to the same tests.
"""

import base64
import json
import secrets
import threading
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any

from .query import Query, Refusal, encode_cursor
from .server import POST_BODY, Answer

__all__ = ["Answer", "FakeN8n", "json_answer", "new_key"]

Json = dict[str, Any]

LISTED = (
    *("id", "finished", "mode", "retryOf", "retrySuccessId", "status"),
    *("startedAt", "stoppedAt", "workflowId", "waitTill"),
)
PAYLOAD = ("data", "workflowData", "customData")
RETRIED = (
    *("id", "mode", "startedAt", "workflowId", "finished", "retryOf", "status", "waitTill"),
    *PAYLOAD,
)
STORAGE = ("storedAt", "jsonSizeBytes", "workflowVersionId")
ONLY_2X = (
    *STORAGE,
    *("tracingContext", "deduplicationKey", "binaryDataSizeBytes", "usedPrivateCredentials"),
)
EDITOR = b"<!DOCTYPE html><html><head><title>n8n.io - Workflow Automation</title></head></html>"


def new_key(**claims: object) -> str:
    """A key shaped like n8n's: a JWT, which has `exp` only if that claim is given."""
    body = {"sub": secrets.token_hex(16), "iss": "n8n", "aud": "public-api", **claims}
    header = {"alg": "HS256", "typ": "JWT"}
    parts = (json.dumps(header).encode(), json.dumps(body).encode(), secrets.token_bytes(32))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def json_answer(body: object, status: int = 200) -> Answer:
    """Encoded as JavaScript does it: plain UTF-8, with only a lone surrogate escaped."""
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return Answer(status, text.encode(errors="backslashreplace"))


class FakeN8n:
    """Change the attributes freely; hold `lock` if a request may be under way."""

    def __init__(self, version: int = 2):
        if version not in (1, 2):
            raise ValueError(f"expected version 1 or 2, and got {version!r}")
        self.version = version
        self.lock = threading.RLock()
        self.key = new_key()
        self.scopes = {"execution:list", "execution:read", "execution:retry", "workflow:list"}
        self.executions: dict[int, Json] = {}  # as 2.x answers by id, with data
        self.workflows: dict[str, Json] = {}
        self.missing_data: set[int] = set()
        self.corrupt: set[int] = set()
        self.in_queue: set[int] = set()  # unlisted, because the queue still has their job
        self.redacted: set[str] = set()  # workflows whose policy blanks every item (2.x)
        self.display_limit = 100 * 2**20  # compared with `jsonSizeBytes` (2.x)

    def answer(self, target: str, headers: Mapping[str, str]) -> Answer:
        path, _, query = target.partition("?")
        headers = {name.lower(): value for name, value in headers.items()}
        if not path.startswith("/api/v1/"):
            status = 404 if headers.get("accept") == "application/json" else 200
            return Answer(status, EDITOR, {"Content-Type": "text/html; charset=utf-8"})
        route = path.removeprefix("/api/v1/").removesuffix("/").split("/")
        key = headers.get("x-n8n-api-key")
        try:
            if POST_BODY in headers:
                return json_answer(self._post(route, headers[POST_BODY], key))
            with self.lock:
                return json_answer(self._route(route, Query(query, self.version), key))
        except Refusal as refusal:
            return json_answer({"message": str(refusal)}, refusal.status)

    def run_retry(self, id: int, load_workflow: bool) -> int:
        """Runs the retry to its end, and returns its id. A recording has no workflow to run."""
        raise Refusal(409, "This n8n only replays a recording, and cannot run a retry.")

    def _post(self, route: list[str], body: str, key: str | None) -> Json:
        """Like n8n, retry an execution as often as asked. `lock` is not held meanwhile."""
        match route:
            case ["executions", id, "retry"] if id.isdecimal():
                self._authorize(key, "execution:retry")
            case _:
                raise Refusal(404, "not found")
        if not (execution := self.executions.get(int(id))):
            raise Refusal(404, "Not Found")
        if execution["finished"]:
            status = 400 if self.version == 1 else 409
            raise Refusal(status, "The execution succeeded, so it cannot be retried.")
        load_workflow = json.loads(body or "{}").get("loadWorkflow", False)
        retry = self.executions[self.run_retry(int(id), load_workflow)]
        answer = {name: retry[name] for name in RETRIED if name in retry}
        return answer | {"retryOf": int(id)} if self.version == 1 else answer

    def _route(self, route: list[str], query: Query, key: str | None) -> Json:
        match route:
            case ["executions"]:
                self._authorize(key, "execution:list")
                return self._list_executions(query)
            case ["executions", execution_id]:
                self._authorize(key, "execution:read")
                return self._get_execution(execution_id, query)
            case ["workflows"]:
                self._authorize(key, "workflow:list")
                return self._list_workflows(query)
        raise Refusal(404, "not found")

    def _authorize(self, key: str | None, scope: str) -> None:
        if self.version == 1:
            if key != self.key:
                raise Refusal(401, "unauthorized" if key else "'X-N8N-API-KEY' header required")
        elif key != self.key:
            raise Refusal(401, "Unauthorized")
        elif scope not in self.scopes:
            raise Refusal(403, "Forbidden")

    def _list_executions(self, query: Query) -> Json:
        query.allow_on_1x("includeData", "status", "workflowId", "projectId", "limit", "cursor")
        limit, with_data = query.limit(), query.flag("includeData")
        matching = self._matching(query)
        ids = list(islice(matching, limit or None))
        last_matched = ids[-1:]
        if with_data:
            if self.version == 1 and self.corrupt.intersection(ids):
                raise Refusal(400, "Unexpected end of JSON input")
            ids = [i for i in ids if i not in self.missing_data and i not in self.corrupt]
        # n8n gives a cursor if any row is below the last one of its answer. An empty page has none.
        more = bool(ids) and (ids[-1:] != last_matched or next(matching, None) is not None)
        fields = (*LISTED, *(STORAGE + PAYLOAD if with_data else ()))
        return {
            "data": [self._show(self.executions[i], fields, query) for i in ids],
            "nextCursor": encode_cursor(lastId=str(ids[-1]), limit=limit) if more else None,
        }

    def _matching(self, query: Query) -> Iterator[int]:
        """The ids that pass the query's filters, highest first."""
        below, statuses, workflow = query.below(), query.statuses(), query.text("workflowId")
        after, before = query.time("startedAfter"), query.time("startedBefore")
        hidden = {"running", "waiting"} if self.version == 1 else {"running"}
        for i in sorted(self.executions, reverse=True):
            if below is not None and i >= below:
                continue
            execution = self.executions[i]
            if workflow and execution["workflowId"] != workflow:
                continue
            status = execution.get("status")
            if statuses and status not in statuses:
                continue
            if (status in hidden or i in self.in_queue) and statuses != {"running"}:
                continue
            if (after or before) and not _started_between(execution, after, before):
                continue
            yield i

    def _get_execution(self, text: str, query: Query) -> Json:
        query.allow_on_1x("includeData")
        if not text.isdecimal() or (self.version == 2 and int(text) == 0):
            raise Refusal(400, "request/params/id must be a positive integer")
        execution_id, with_data = query.column_value(text), query.flag("includeData")
        execution = self.executions.get(execution_id)
        if execution is None:
            raise Refusal(404, "Not Found")
        if with_data and execution_id in self.missing_data | self.corrupt:
            if self.version == 1:
                raise Refusal(400, "Cannot read the execution's data")
            if execution_id in self.missing_data:
                raise Refusal(404, "Not Found")
            raise Refusal(500, "Internal server error")
        fields = tuple(name for name in execution if with_data or name not in PAYLOAD)
        return self._show(execution, fields, query)

    def _show(self, execution: Json, fields: tuple[str, ...], query: Query) -> Json:
        shown = {name: execution[name] for name in fields if name in execution}
        if self.version == 1:
            return {name: value for name, value in shown.items() if name not in ONLY_2X}
        if "data" not in shown:
            return shown
        too_large = 0 < self.display_limit < execution.get("jsonSizeBytes", 0)
        if too_large and not query.flag("ignoreDataSizeLimit"):
            empty = {"version": 1, "resultData": {"runData": {}}}
            shown |= {"data": empty, "dataTooLargeToDisplay": True}
        if query.flag("redactExecutionData"):
            shown["data"] = _redact(shown["data"], "user_requested")
        elif execution["workflowId"] in self.redacted:
            shown["data"] = _redact(shown["data"], "workflow_redaction_policy")
        return shown

    def _list_workflows(self, query: Query) -> Json:
        query.allow_on_1x(
            "active", "tags", "name", "projectId", "excludePinnedData", "limit", "cursor"
        )
        workflows = list(self.workflows.values())
        if query.text("active"):
            workflows = [w for w in workflows if w["active"] == query.flag("active")]
        if query.flag("excludePinnedData"):
            workflows = [{k: v for k, v in w.items() if k != "pinData"} for w in workflows]
        limit, start = query.limit() or len(workflows), query.cursor().get("offset", 0)
        end = start + limit
        return {
            "data": workflows[start:end],
            "nextCursor": encode_cursor(limit=limit, offset=end) if end < len(workflows) else None,
        }


def _started_between(execution: Json, after: datetime | None, before: datetime | None) -> bool:
    if not execution["startedAt"]:
        return False
    started = datetime.fromisoformat(execution["startedAt"])
    return (after or started) <= started <= (before or started)


def _redact(data: Json, reason: str) -> Json:
    copy: Json = json.loads(json.dumps(data))
    for runs in copy["resultData"]["runData"].values():
        for run in runs:
            for output in run.get("data", {}).get("main", []):
                for item in output or []:
                    item.pop("binary", None)
                    item.update(json={}, redaction={"redacted": True, "reason": reason})
    return {**copy, "redactionInfo": {"isRedacted": True, "reason": reason, "canReveal": True}}
