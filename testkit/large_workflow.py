"""A workflow for real n8n with over 60 nodes, notes, a loop and an agent. One lead in 200 fails."""

import json

import requests

from puller.demo.server import Answer, Handler, serve

LEADS, BATCH, FAILING = 200, 10, 137  # the failing lead is counted from 1
FAILING_EMAIL = f"person{FAILING}@example.com"
LANGCHAIN = "@n8n/n8n-nodes-langchain."
MAKE_LEADS = f"""// Made-up people, as a form provider would send them.
return Array.from({{ length: {LEADS} }}, (_, i) => ({{
  json: {{ email: `person${{i + 1}}@example.com`, zip: String(60600 + i), score: (i * 37) % 100 }},
}}));"""


class Mocks(Handler):
    """A buyer, who refuses the failing lead, and a chat model."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/chat/completions"):
            message = {"role": "assistant", "content": "A batch of roofing leads.\nSell them."}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            usage = {"prompt_tokens": 40, "completion_tokens": 9, "total_tokens": 49}
            status, reply = 200, {"model": "gpt-4o-mini", "choices": [choice], "usage": usage}
        elif body["email"] == FAILING_EMAIL:
            status, reply = 422, {"message": "zip is outside our area"}
        else:
            status, reply = 200, {"status": "accepted", "price": 42.5}
        self.send(Answer(status, json.dumps(reply).encode()))


def mocks():
    return serve(lambda *_: Answer(404), handler=Mocks)


class Builder:
    def __init__(self, name):
        self.nodes, self.connections = [], {}
        self.definition = {
            "name": name,
            "nodes": self.nodes,
            "connections": self.connections,
            "settings": {"executionOrder": "v1"},
        }

    def add(self, name, kind, version, x, y, parameters=None, after=None, output=0, **more):
        kind = kind if "." in kind else f"n8n-nodes-base.{kind}"
        node = {"name": name, "type": kind, "typeVersion": version, "position": [x, y]}
        self.nodes.append({**node, "parameters": parameters or {}, **more})
        if after:
            self.connect(after, name, output)
        return name

    def connect(self, start, end, output=0, input=0, kind="main"):
        outputs = self.connections.setdefault(start, {}).setdefault(kind, [])
        outputs += [[] for _ in range(output + 1 - len(outputs))]
        outputs[output].append({"node": end, "type": kind, "index": input})

    def note(self, text, x, y, width, height, color):
        parameters = {"content": text, "width": width, "height": height, "color": color}
        self.add(f"Note {len(self.nodes)}", "stickyNote", 1, x, y, parameters)


def definition(mock_url, credential_id):
    flow = Builder("Sell the day's leads")
    flow.note("## 1. Read the batch\nAn agent **describes** it first.", -64, -176, 1120, 560, 5)
    hook = {"path": "large", "httpMethod": "POST"}
    last = flow.add("Batch in", "webhook", 2, 0, 0, hook, webhookId="large")
    prompt = {"promptType": "define", "text": "Describe this batch.\nKeep it short."}
    last = flow.add("Describe the batch", f"{LANGCHAIN}agent", 2.2, 224, 0, prompt, last)
    model = flow.add(
        *("OpenAI Chat Model", f"{LANGCHAIN}lmChatOpenAi", 1, 192, 208),
        {"model": "gpt-4o-mini", "options": {"baseURL": f"{mock_url}/v1"}},
        credentials={"openAiApi": {"id": credential_id, "name": "Mock"}},
    )
    flow.connect(model, last, kind="ai_languageModel")
    tool = flow.add("Calculator", f"{LANGCHAIN}toolCalculator", 1, 400, 208)
    flow.connect(tool, last, kind="ai_tool")
    saved = {"dataToSave": {"values": [{"key": "batch", "value": "B-2041"}]}}
    last = flow.add("Remember the batch", "executionData", 1, 608, 0, saved, last)
    last = flow.add("Make leads", "code", 2, 832, 0, {"jsCode": MAKE_LEADS}, last)

    for row in range(4):
        y = 624 + 352 * row
        flow.note(
            f"## 2.{row + 1} Enrich\nEach step adds `step`.", -64, y - 128, 2720, 320, row + 1
        )
        for column in range(12):
            number = 12 * row + column + 1
            name = f"Look up the county and its opening hours {number}" if column == 3 else None
            last = flow.add(
                *(
                    name or f"Step {number}",
                    "set",
                    3.4,
                    224 * column,
                    y,
                    _set("step", number),
                    last,
                ),
                **({"disabled": True} if number == 44 else {}),
            )

    y = 2176
    flow.note("## 3. Sell\n- ten at a time\n- the best leads first", -64, y - 224, 1900, 640, 6)
    test = {
        "leftValue": "={{ $json.score }}",
        "rightValue": 50,
        "operator": {"type": "number", "operation": "gte"},
    }
    options = {"caseSensitive": True, "typeValidation": "strict", "version": 2}
    condition = {"conditions": {"options": options, "conditions": [test], "combinator": "and"}}
    branch = flow.add("Good score?", "if", 2.2, 0, y, condition, last)
    merge = flow.add("Both kinds", "merge", 3, 448, y)
    for output, tier in enumerate(("Premium", "Standard")):
        flow.add(tier, "set", 3.4, 224, y - 80 + 192 * output, _set("tier", output), branch, output)
        flow.connect(tier, merge, input=output)
    by_zip = {"sortFieldsUi": {"sortField": [{"fieldName": "zip"}]}}
    last = flow.add("By zip", "sort", 1, 672, y, by_zip, merge)
    loop = flow.add("Loop Over Items", "splitInBatches", 3, 896, y, {"batchSize": BATCH}, last)
    flow.add("All sold", "noOp", 1, 1152, y - 128, after=loop)
    post = {"method": "POST", "url": f"{mock_url}/leads", "sendBody": True}
    post |= {"specifyBody": "json", "jsonBody": "={{ JSON.stringify($json) }}"}
    last = flow.add("Post to buyer", "httpRequest", 4.2, 1152, y + 96, post, loop, 1)
    flow.connect(flow.add("Sold", "noOp", 1, 1376, y + 96, after=last), loop)
    return flow.definition


def _set(name, value):
    assignment = {"id": name, "name": name, "value": value, "type": "number"}
    return {"assignments": {"assignments": [assignment]}, "includeOtherFields": True}


def run(n8n, mock_url):
    """Returns the workflow's id, once its execution has failed."""
    data = {"apiKey": "mock", "url": f"{mock_url}/v1"}
    credential = n8n.rest(
        "POST", "/credentials", {"name": "Mock", "type": "openAiApi", "data": data}
    )
    workflow_id = n8n.create_workflow(definition(mock_url, credential["id"]))
    requests.post(n8n.webhook_url("large"), json={"campaign": "roofs"}, timeout=60)
    failed = f"/executions?workflowId={workflow_id}&status=error"
    n8n.until(lambda: n8n.api("GET", failed)["data"], "the large workflow to fail", seconds=180)
    return workflow_id
