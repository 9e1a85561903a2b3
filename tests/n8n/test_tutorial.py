"""docs/tutorial.md, followed command by command, on a real n8n and on the fake."""

import doctest
import json
import os
import re
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from puller.cli import main
from puller.setup import cron
from testkit import tutorial
from testkit.real_n8n import RealN8n
from testkit.store import ROOT
from testkit.tutorial import BUYER_URL, EXAMPLE, TutorialStage

PAGE = (ROOT / "docs/tutorial.md").read_text()
N8N_URL, HOME = "http://localhost:5678", "/tmp/puller-tutorial"
SCOPES = re.findall(r"`(\w+:\w+)`", PAGE)
ALARM_ID = re.compile(r"(?<=puller retry )[0-9a-f]{8}")
CHANGES_WITH_EACH_RUN = re.compile(
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|[\d,]+ ms|\d+ requests|(?<=/workflow/)\w+"
    r"|\w+ \d{4}(?=: still running)"
)


@contextmanager
def fake_n8n(workflow, mode):
    with TutorialStage(workflow).serving() as n8n:
        n8n.scopes = set(SCOPES)
        yield n8n.url, n8n.key, lambda: None


@contextmanager
def new_real_n8n(workflow, mode):
    """Not the shared one, as the page's executions are 1, 2 and 3."""
    with RealN8n(mode=mode) as n8n:
        n8n.create_workflow(workflow)
        n8n.webhook_url("lead")

        def lists_every_execution():
            ended = [row for row in n8n.api("GET", "/executions")["data"] if row["stoppedAt"]]
            return len(ended) == len(n8n.rows())

        # n8n answers a webhook a moment before it saves the execution. No reader types that fast.
        yield n8n.url, n8n.new_key(SCOPES), lambda: n8n.until(lists_every_execution, "a listing")


@pytest.fixture
def buyer_url():
    with tutorial.mock_buyer() as url:
        yield url


@pytest.fixture
def home(monkeypatch):
    """With the working directory of a clone, and a cron job that never comes between two steps."""
    monkeypatch.setattr(cron, "SCHEDULE", "0 0 30 2 *")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "examples").symlink_to(ROOT / "examples")
        monkeypatch.chdir(folder)
        monkeypatch.setenv("PULLER_HOME", f"{folder}/home")
        yield f"{folder}/home"
        run("puller down")


def steps():
    """Each command after a `$`, with the output below it."""
    sessions = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.S))
    return [step.split("\n", 1) for step in re.split(r"^\$ ", sessions, flags=re.M)[1:]]


def run(command):
    program, *arguments = words = shlex.split(command)
    if program == "puller":
        return CliRunner().invoke(main, arguments, input="y\n", catch_exceptions=False).output
    no_proxy = {"PATH": os.environ["PATH"]}
    return subprocess.run(words, env=no_proxy, capture_output=True, text=True, check=True).stdout


def reads_the_same(shown, printed):
    shown, printed = (CHANGES_WITH_EACH_RUN.sub("?", text) for text in (shown, printed))
    options = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, options)


@pytest.mark.parametrize("start_n8n", [fake_n8n, pytest.param(new_real_n8n, marks=pytest.mark.n8n)])
def test_each_command_prints_what_the_tutorial_shows(
    start_n8n, n8n_mode, buyer_url, home, monkeypatch
):
    with start_n8n(tutorial.workflow(buyer_url), n8n_mode) as (n8n_url, key, wait_for_n8n):
        monkeypatch.setenv("N8N_URL", n8n_url)
        monkeypatch.setenv("N8N_API_KEY", key)
        ours = {N8N_URL: n8n_url, BUYER_URL: buyer_url, HOME: home}

        def in_this_run(text):
            for on_the_page, here in ours.items():
                text = text.replace(on_the_page, here)
            return text

        for command, shown in steps():
            printed = run(in_this_run(command))
            if alarm_id := ALARM_ID.search(printed):
                ours[ALARM_ID.search(PAGE)[0]] = alarm_id[0]
            assert reads_the_same(in_this_run(shown), printed), f"$ {command}\n{printed}"
            wait_for_n8n()

    *orders, total = map(str.split, run(f"curl {buyer_url}/orders").splitlines())
    statement = json.loads(run("puller statement this month --json"))
    assert len(orders) == 2
    assert [
        (line["order_id"], line["lead_key"], float(line["amount"])) for line in statement["lines"]
    ] == [(number, email, float(price)) for number, email, price in orders]
    assert total[-1] in Path("acme.html").read_text()


def test_the_tutorial_shows_the_examples_rules():
    [shown] = re.findall(r"```toml\n(.*?)```", PAGE, re.S)
    assert (EXAMPLE / "rules.toml").read_text().partition("\n\n")[2] == shown
