"""The recorded agency's workflows on a real n8n, with buyers that book whatever they are sent."""

import json
import threading
from collections import Counter
from collections.abc import Mapping
from itertools import count
from typing import Any

import requests

from puller.demo.fake_n8n import Answer, json_answer
from puller.demo.recorded import recorded_n8n
from puller.demo.server import POST_BODY
from testkit.real_n8n import RealN8n
from testkit.standard_workflow import node, outputs

RECORDED_MOCKS = "http://127.0.0.1:36193"
PING_POST, SUNNY = "Ping post", "Sunny Solar intake"
CLIENTS = {SUNNY: "sunny", "Apex Roofing intake": "apex", "CoverCo quote form": "cover"}
BIDS = {"acme": 50, "bolt": 40, "crest": 0}  # so acme wins, and bolt too if a lead is shared
GOOD_LINE, BAD_LINE = "lead.zip.slice(0, 5)", "lead.zip_code.slice(0, 5)"


class Buyers:
    """With the CRM and the ZIP service. None of them notices a lead that it is sent twice."""

    def __init__(self) -> None:
        self.booked: Counter[tuple[str, str]] = Counter()  # by email and buyer
        self.refused: set[tuple[str, str]] = set()  # these posts get 500
        self.is_zip_down = False
        self.hold_at: int | None = None  # the answer for this booking waits for `released`
        self.holding, self.released = threading.Event(), threading.Event()
        self._numbers = count(1001)

    def answer(self, target: str, headers: Mapping[str, str]) -> Answer:
        body = json.loads(headers[POST_BODY])
        match target.partition("?")[0].split("/")[1:]:
            case ["ping", buyer]:
                return json_answer({"buyer": buyer, "bid": BIDS[buyer]})
            case ["post", buyer] if (body["email"], buyer) not in self.refused:
                self.booked[body["email"], buyer] += 1
                if self.booked.total() == self.hold_at:
                    self.holding.set()
                    self.released.wait()
                order = f"ORD-{next(self._numbers)}"
                return json_answer({"status": "accepted", "order_no": order, "price": BIDS[buyer]})
            case ["crm", _]:
                return json_answer({"id": next(self._numbers)})
            case ["zip"] if not self.is_zip_down:
                return json_answer({"served": True})
        return json_answer({"message": "down"}, 503 if target.startswith("/zip") else 500)


class Agency:
    """A lead is named by its reference, and its email is made of that."""

    def __init__(self, n8n: RealN8n, mocks_url: str) -> None:
        self.n8n = n8n
        self.ids: dict[str, str] = {}
        self._definitions: dict[str, Any] = {}
        self._session = requests.Session()
        self._session.trust_env = False
        recorded = {w["name"]: w for w in recorded_n8n(2, "agency").workflows.values()}
        for name in (PING_POST, *CLIENTS):
            text = json.dumps(recorded[name]).replace(RECORDED_MOCKS, mocks_url)
            text = text.replace(recorded[PING_POST]["id"], self.ids.get(PING_POST, ""))
            self._create(json.loads(text), CLIENTS.get(name))
        called = {"__rl": True, "mode": "id", "value": self.ids[PING_POST]}
        by_hand = {
            "name": "Send by hand",
            "nodes": [
                node("Hook", "webhook", 2, httpMethod="POST", path="by-hand"),
                node("Item", "splitOut", 1, fieldToSplitOut="body.items"),
                node("Sell", "executeWorkflow", 1.2, workflowId=called, mode="each"),
            ],
            "connections": {"Hook": outputs("Item"), "Item": outputs("Sell")},
        }
        self._create(by_hand, "apex")

    def edit_sunny(self, is_broken: bool, publish: bool = True) -> None:
        text = json.dumps(self._definitions[SUNNY])
        edited = json.loads(text.replace(GOOD_LINE, BAD_LINE) if is_broken else text)
        body = {name: edited[name] for name in ("nodes", "connections")}
        saved = self.n8n.rest("PATCH", f"/workflows/{self.ids[SUNNY]}", body)
        if publish:
            version = {"versionId": saved["versionId"]}
            self.n8n.api("POST", f"/workflows/{self.ids[SUNNY]}/activate", version)
            self.n8n.await_publishing()

    def send_to_sunny(self, reference: str, is_shared: bool = False) -> None:
        body = {"reference": reference, "email": email(reference), "shared": is_shared, "cost": 1}
        body |= {"zip": "50098", "product": "solar", "utm": {}, "consent": {}}
        self._post("webhook/sunny-lead", json=body)

    def send_to_apex(self, references: list[str], in_a_loop: bool) -> None:
        leads = [
            {"id": each, "field_data": [{"name": "email", "values": [email(each)]}]}
            for each in references
        ]
        self._post("webhook/apex-facebook", json={"catch_up": in_a_loop, "leads": leads})

    def send_to_cover(self, reference: str) -> None:
        fields = {1: email(reference), 6: "home", 8: reference, 11: "1"}
        files = {f"field-{place}": (None, fields.get(place, "")) for place in range(12)}
        self._post("form/cover-quote", files=files)

    def send_by_hand(self, items: list[Any]) -> None:
        self._post("webhook/by-hand", json={"items": items})

    def wait_until_idle(self) -> None:
        busy = "SELECT 1 FROM execution_entity WHERE status IN ('new', 'running')"
        self.n8n.until(lambda: not self.n8n.sql(busy), "its executions to end", seconds=600)

    def _create(self, workflow: dict[str, Any], client: str | None) -> None:
        workflow["settings"] = {"executionOrder": "v1"}
        self._definitions[workflow["name"]] = workflow
        id = self.ids[workflow["name"]] = self.n8n.create_workflow(workflow)
        if client:
            tags = {tag["name"]: tag["id"] for tag in self.n8n.api("GET", "/tags")["data"]}
            name = f"client:{client}"
            tag = tags.get(name) or self.n8n.api("POST", "/tags", {"name": name})["id"]
            self.n8n.api("PUT", f"/workflows/{id}/tags", [{"id": tag}])

    def _post(self, path: str, **body: Any) -> None:
        """n8n registers a webhook a moment after it is published, and answers 404 until then."""
        url = f"{self.n8n.url}/{path}"
        self.n8n.until(lambda: self._session.post(url, timeout=60, **body).status_code != 404, path)
        self.wait_until_idle()


def email(reference: str) -> str:
    return f"{reference}@example.com"
