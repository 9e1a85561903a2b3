"""The fake and the real n8n, given the few further moves that the contract tests need."""

import time

from testkit.real_n8n import RealN8n
from testkit.stage import Stage

DISPLAY_LIMIT = 200_000


class FakeSubject(Stage):
    def __init__(self, version):
        super().__init__(version)
        self.display_limit = DISPLAY_LIMIT

    def now(self):
        time.sleep(0.001)  # as on a real n8n, two steps never fall in the same millisecond
        return super().now()

    def workflow_id(self, name):
        return name

    def new_key(self, scopes):
        self.scopes = set(scopes)
        return self.key

    def lose_data(self, id):
        self.missing_data.add(id)

    def corrupt_data(self, id):
        self.corrupt.add(id)

    def crash(self, id):
        self.end(id, "crashed")

    def archive(self, workflow):
        self.workflows[workflow].update(isArchived=True, active=False)


class RealSubject(RealN8n):
    """It runs one execution at a time, so that a second one queues."""

    def __init__(self, mode):
        limits = {
            "EXECUTIONS_DATA_MAX_DISPLAY_SIZE": str(DISPLAY_LIMIT),
            "N8N_CONCURRENCY_PRODUCTION_LIMIT": "1",
        }
        super().__init__(mode=mode, env=limits)

    def lose_data(self, id):
        self.sql('DELETE FROM execution_data WHERE "executionId" = %s', [id])

    def corrupt_data(self, id):
        cut = 'UPDATE execution_data SET data = substr(data, 1, 50) WHERE "executionId" = %s'
        self.sql(cut, [id])

    def crash(self, id):
        self.kill()
        self.start()
        self.until(lambda: self.status(id) == "crashed", f"execution {id} to be found crashed")

    def archive(self, workflow):
        self.api("POST", f"/workflows/{self.workflow_id(workflow)}/deactivate", {})
        self.rest("POST", f"/workflows/{self.workflow_id(workflow)}/archive", {})

    def reset(self):
        """Forget every execution, and with them whatever a failed test left running."""
        for row in reversed(self.rows()):
            if row["status"] in ("new", "running"):
                self.end(row["id"], "canceled")
        self.sql("DELETE FROM execution_entity")
