"""alert_url and heartbeat_url."""

import json
from contextlib import suppress
from types import SimpleNamespace

import pytest

from puller.core.errors import PullerError
from puller.demo.server import Answer, Handler, serve
from testkit.stage import json_answer


@pytest.fixture
def hook():
    hook = SimpleNamespace(status=200, posts=[], gets=[])

    class Receiver(Handler):
        def do_GET(self):
            hook.gets.append((self.path, {name.lower() for name in self.headers}))
            self.send(Answer(hook.status))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if hook.status == 200:
                hook.posts.append(body)
            self.send(Answer(hook.status))

    with serve(None, handler=Receiver) as url:
        hook.url = f"{url}/T0PSECRET"
        yield hook


def heard(hook):
    return [(post["state"], post["alarm"]["kind"]) for post in hook.posts]


def test_the_heartbeat_is_one_bare_get_after_each_successful_pull(store, n8n, hook):
    store.set("heartbeat_url", hook.url)
    n8n.add_many(70)
    store.catch_up()
    store.backfill()
    n8n.fault = lambda _: json_answer({"message": "no"}, 400)
    with suppress(PullerError):
        store.catch_up()
    assert hook.gets == [("/T0PSECRET", {"host", "user-agent", "accept-encoding"})]


def test_an_alarm_and_its_recovery_are_each_sent_once(store, n8n, hook):
    store.set("alert_url", hook.url)
    failed = n8n.add("error")
    store.tick()
    store.tick()
    n8n.retry(failed)
    store.tick()
    assert heard(hook) == [("raised", "execution_failed"), ("recovered", "execution_failed")]
    assert '"w1" failed at "Work": execution 1.' in hook.posts[0]["text"]
    assert "not able to process" not in json.dumps(hook.posts)  # errors can quote a lead


def test_a_failed_pull_still_sends_its_alarms(store, n8n, hook):
    store.set("alert_url", hook.url)
    n8n.key = "revoked"
    with pytest.raises(PullerError):
        store.tick()
    assert sorted(heard(hook)) == [("raised", "key_refused"), ("raised", "puller_silent")]


def test_an_undelivered_alert_fails_no_pull_and_is_sent_later_in_order(store, n8n, hook, postgres):
    store.set("alert_url", hook.url)
    store.set("heartbeat_url", "http://127.0.0.1:1/T0PSECRET")
    hook.status = 500
    failed = n8n.add("error")
    store.tick()
    n8n.retry(failed)
    assert store.tick()["outcome"] == "ok"
    doctor = store.cli("doctor").output
    assert "Not delivered: the server answered 500" in doctor
    shown = [*store.lines, doctor, store.ok("config", "show"), postgres.dump(store.dsn)]
    assert not [text for text in shown if "T0PSECRET" in text]

    hook.status = 200
    store.tick()
    assert heard(hook) == [("raised", "execution_failed"), ("recovered", "execution_failed")]


def test_a_workflows_name_cannot_ping_a_channel(store, n8n, hook):
    store.set("alert_url", hook.url)
    n8n.add("error", workflow="<!channel> @everyone <@U1>")
    store.tick()
    sent = json.dumps(hook.posts)
    assert "&lt;!channel&gt;" in sent
    assert not [ping for ping in ("<!", "<@", "@everyone") if ping in sent]


@pytest.mark.parametrize("host", ["psycopg"])
def test_without_a_vault_the_urls_come_from_the_environment(store, n8n, hook, monkeypatch):
    assert "PULLER_ALERT_URL" in store.cli("config", "set", "alert_url", hook.url).output
    monkeypatch.setenv("PULLER_ALERT_URL", hook.url)
    monkeypatch.setenv("PULLER_HEARTBEAT_URL", hook.url)
    n8n.add("error")
    store.tick()
    assert (heard(hook), len(hook.gets)) == ([("raised", "execution_failed")], 1)
