"""The example workflow that turns alerts into email, on a real n8n, with a mock mail server."""

import email
import email.policy
import json
import socketserver
import threading

import pytest
import requests

from puller.core.alerts.formats import Alert, make_posts, sample_alert
from testkit.store import ROOT

pytestmark = pytest.mark.n8n

ALARM = {
    "id": "91c7031f",
    "kind": "execution_failed",
    "severity": "warning",
    "source": "main",
    "since": "2026-12-31T13:53:08+00:00",
    "summary": '"<b>Zoë</b> & @sales &lt; {{ 1 + 1 }}\nBcc: eve@example.com" failed.',
    "next_step": "Retry: https://n8n.example.com/workflow/w1/executions/164",
}


class SmtpHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.reply("220 mock")
        for line in self.rfile:
            verb = line[:4].upper()
            if verb == b"RCPT" and self.server.refuses:
                self.reply("550 no such mailbox")
            elif verb == b"DATA":
                self.reply("354 go on")
                raw = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(email.message_from_bytes(raw, policy=email.policy.default))
                self.reply("250 taken")
            elif verb == b"QUIT":
                self.reply("221 bye")
                return
            else:
                self.reply("250 ok")

    def reply(self, line):
        self.wfile.write(f"{line}\r\n".encode())


@pytest.fixture
def smtp():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), SmtpHandler) as server:
        server.daemon_threads = True
        server.mails, server.refuses = [], False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def alert_url(real_n8n, smtp):
    """Imports the workflow and gives it its two credentials, as docs/alerts.md says."""

    def credential(kind, **data):
        made = real_n8n.rest("POST", "/credentials", {"name": kind, "type": kind, "data": data})
        return {kind: {"id": made["id"], "name": made["name"]}}

    workflow = json.loads((ROOT / "examples/alert-email/workflow.json").read_text())
    webhook, mailer = workflow["nodes"]
    host, port = smtp.server_address
    webhook["credentials"] = credential("httpBasicAuth", user="puller", password="open-sesame")
    mailer["credentials"] = credential("smtp", host=host, port=port, secure=False)
    # A path of its own, so that several tests can share one n8n.
    path = webhook["parameters"]["path"] = f"puller-alert-{port}"
    real_n8n.create_workflow(workflow)
    return real_n8n.webhook_url(path).replace("://", "://puller:open-sesame@")


def send(url, alert):
    [post] = make_posts("auto", url, [alert])
    with requests.Session() as session:
        session.trust_env = False
        return session.post(post.url, post.body, headers=post.headers, timeout=60).status_code


def test_alert_arrives_as_plain_text_with_users_text_as_typed(alert_url, smtp):
    assert send(alert_url, Alert("raised", ALARM)) == 200
    [mail] = smtp.mails
    assert (mail["To"], mail["Bcc"]) == ("you@example.com", None)
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == [
        *f"[warning] execution_failed: {ALARM['summary']}".splitlines(),
        ALARM["next_step"],
        "",
        "Alarm: 91c7031f",
        "Since: 2026-12-31T13:53:08+00:00",
    ]


def test_subject_tells_the_state(alert_url, smtp):
    alerts = [Alert(state, ALARM) for state in ("raised", "recovered", "dismissed")]
    for alert in [*alerts, sample_alert()]:
        send(alert_url, alert)
    assert [mail["Subject"] for mail in smtp.mails] == [
        "[warning] execution_failed in main, id 91c7031f",
        "[recovered] execution_failed in main, id 91c7031f",
        "[dismissed] execution_failed in main, id 91c7031f",
        "[test] test_alert, id 00000000",
    ]


def test_post_fails_when_the_mail_server_refuses(alert_url, smtp):
    smtp.refuses = True
    assert send(alert_url, sample_alert()) == 500


def test_post_with_a_wrong_password_sends_no_mail(alert_url, smtp):
    assert send(alert_url.replace("open-sesame", "wrong"), sample_alert()) in (401, 403)
    assert smtp.mails == []
