"""The Sheet bridge's script and workflow together, on a real n8n."""

import pytest

from testkit.sheet import ScriptError, Sheet, install_workflow

pytestmark = pytest.mark.n8n

SECRET = "open-sesame"
ROWS = [["Email", "Status"], ["ada@example.com", "routed"], ["bo@example.com", "valid"]]


def executions(n8n, workflow_id):
    return n8n.api("GET", f"/executions?includeData=true&workflowId={workflow_id}")["data"]


def test_each_pasted_cell_is_an_item_of_the_node_that_the_rules_read(real_n8n):
    url, workflow_id = install_workflow(real_n8n, SECRET)
    sheet = Sheet(url, SECRET, ROWS)
    sheet.setup()
    sheet.paste("B2", [["DUPLICATE"], ["sold"]])

    real_n8n.until(lambda: len(executions(real_n8n, workflow_id)) == 2, "both posts to end")
    paste, _ = executions(real_n8n, workflow_id)
    [run] = paste["data"]["resultData"]["runData"]["Cell edited"]
    bodies = [item["json"]["body"] for item in run["data"]["main"][0]]
    assert [(body["column"], body["value"], body["row"]["Email"]) for body in bodies] == [
        ("Status", "DUPLICATE", "ada@example.com"),
        ("Status", "sold", "bo@example.com"),
    ]


def test_post_with_a_wrong_secret_makes_no_execution(real_n8n):
    url, workflow_id = install_workflow(real_n8n, SECRET)
    with pytest.raises(ScriptError, match=r"refused the secret \(403\)"):
        Sheet(url, "wrong", ROWS).setup()
    assert not [row for row in real_n8n.rows() if row["workflowId"] == workflow_id]
