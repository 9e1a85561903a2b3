"""Whatever fails, is dismissed, muted or retried, and however the receiver fails or throttles, it
ends up knowing exactly the open alarms that are not muted.

For a long run: ALERT_SCHEDULES=300 scripts/test tests/alerts/test_simulation.py
"""

import os
import random

import pytest

from testkit.stage import Answer

FAULTS = [Answer(500), Answer(400), Answer(429), Answer(429, b"", {"Retry-After": "900"})]


@pytest.mark.parametrize("host", ["psycopg"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("ALERT_SCHEDULES", "3"))))
def test_the_receiver_ends_up_knowing_what_is_open(store, n8n, hook, monkeypatch, seed):
    monkeypatch.setenv("PULLER_ALERT_URL", hook.url)
    chance = random.Random(seed)
    failed, acked, reached_by_retry = [], set(), set()

    def alarms(where="true"):
        query = (
            f"SELECT id FROM puller.needs_you WHERE kind <> 'alerts_failing' AND {where}"
            " ORDER BY summary"
        )
        return store.column(query)

    def pull():
        told = len(hook.posts)
        store.tick()
        muted = store.column("SELECT alarm_id FROM puller.mutes")
        for post in hook.posts[told:]:
            id = post["alarm"]["id"]
            assert id not in muted, "an alert for a muted alarm"
            assert (post["state"] == "raised") == (id in alarms()), "a stale alert"
            if post["state"] == "recovered":
                assert post["alarm"]["summary"].split('"')[1] in reached_by_retry, (
                    "an ack as a recovery"
                )
            assert post["state"] != "dismissed" or id in acked

    for _ in range(12):
        rate = chance.choice([0, 0, 0.3, 1])
        hook.answer = lambda _, rate=rate: chance.choice(FAULTS) if chance.random() < rate else None
        for action in chance.choices(
            ["fail", "fail", "retry", "retry", "ack", "mute", "wait"], k=3
        ):
            open_now = alarms("kind = 'execution_failed'")
            if action == "fail":
                failed.append(n8n.add("error", chance.choice("abcd")))
            elif action == "retry" and failed:
                id = failed.pop(chance.randrange(len(failed)))
                n8n.retry(id)
                reached_by_retry.add(n8n.executions[id]["workflowId"])
            elif action == "ack" and open_now:
                acked.add(id := chance.choice(open_now))
                store.value("SELECT puller.ack(%s)", id)
            elif action == "mute" and open_now:
                store.value("SELECT puller.mute(%s, '50 minutes')", chance.choice(open_now))
            elif action == "wait":
                store.pass_time("19 minutes")
        pull()

    hook.answer = lambda _: None
    for minutes in (16, 60):
        store.pass_time(f"{minutes} minutes")
        pull()
        muted = set(store.column("SELECT alarm_id FROM puller.mutes"))
        assert hook.believes_open() - muted == set(alarms("muted_until IS NULL"))
    assert hook.posts
    assert "alerts_failing" not in store.alarms()
