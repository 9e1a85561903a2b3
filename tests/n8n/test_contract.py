"""What the puller relies on in n8n's API. The fake must pass whatever the real n8n passes."""

import base64
import json
import re

import pytest
import requests

from .subjects import DISPLAY_LIMIT, FakeSubject, RealSubject

LISTED = {"id", "finished", "mode", "retryOf", "retrySuccessId", "status"}
LISTED |= {"startedAt", "stoppedAt", "workflowId", "waitTill"}
PAYLOAD = {"data", "workflowData", "customData"}
STORAGE = {"storedAt", "jsonSizeBytes", "workflowVersionId"}
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")


@pytest.fixture(scope="module")
def real(n8n_mode):
    """Not the shared n8n, because these tests damage and delete executions."""
    with RealSubject(n8n_mode) as n8n:
        yield n8n


@pytest.fixture(params=["fake-1", "fake-2", pytest.param("real", marks=pytest.mark.n8n)])
def n8n(request):
    if request.param == "real":
        real = request.getfixturevalue("real")
        real.reset()
        yield real
    else:
        with FakeSubject(int(request.param[-1])).serving() as fake:
            yield fake


def get(n8n, path, *, prefix="/api/v1", headers=None, **query):
    query = {name: "true" if value is True else value for name, value in query.items()}
    with requests.Session() as session:
        session.trust_env = False
        headers = {"X-N8N-API-KEY": n8n.key, **(headers or {})}
        return session.get(n8n.url + prefix + path, params=query, headers=headers, timeout=60)


def ask_for_retry(n8n, id, key=None, **body):
    with requests.Session() as session:
        session.trust_env = False
        url, headers = f"{n8n.url}/api/v1/executions/{id}/retry", {"X-N8N-API-KEY": key or n8n.key}
        return session.post(url, json=body, headers=headers, timeout=60)


def page(n8n, path="/executions", **query):
    answer = get(n8n, path, **query)
    assert answer.status_code == 200, answer.text
    return answer.json()


def listed(n8n, **query):
    return ids_of(page(n8n, **query))


def ids_of(page):
    return [int(row["id"]) for row in page["data"]]


def fetch(n8n, id, **query):
    return page(n8n, f"/executions/{id}", includeData=True, **query)


def cursor(**position):
    return base64.b64encode(json.dumps(position).encode()).decode()


def runs(execution):
    return execution["data"]["resultData"]["runData"]


def items(execution):
    return [item["json"] for item in runs(execution)["Work"][0]["data"]["main"][0]]


def refusal(answer):
    """The status of an answer that is n8n's own: JSON with a message."""
    assert answer.headers["Content-Type"].startswith("application/json")
    assert answer.json()["message"]
    return answer.status_code


def by_version(n8n, on_1x, on_2x):
    return on_1x if n8n.version == 1 else on_2x


class TestPaging:
    def test_empty_instance_lists_nothing(self, n8n):
        assert page(n8n) == {"data": [], "nextCursor": None}

    def test_ids_come_from_one_sequence_and_are_listed_highest_first(self, n8n):
        first, *_ = [n8n.add(workflow=name) for name in ("w1", "w2", "w1")]
        assert listed(n8n) == [first + 2, first + 1, first]

    def test_page_holds_100_by_default_and_250_at_most(self, n8n):
        n8n.add_many(260)
        assert len(listed(n8n)) == 100
        assert len(listed(n8n, limit=250)) == 250
        assert len(listed(n8n, limit=0)) == 260
        if n8n.version == 1:
            assert refusal(get(n8n, "/executions", limit=251)) == 400
        else:
            assert len(listed(n8n, limit=251)) == 250

    def test_cursor_walks_every_id_once_and_ends_with_the_last_full_page(self, n8n):
        ids = n8n.add_many(6)[::-1]
        first = page(n8n, limit=3)
        n8n.add()
        second = page(n8n, limit=3, cursor=first["nextCursor"])
        assert ids_of(first) + ids_of(second) == ids
        assert second["nextCursor"] is None

    def test_cursor_is_the_last_id_and_the_limit(self, n8n):
        ids = n8n.add_many(3)
        position = json.loads(base64.b64decode(page(n8n, limit=2)["nextCursor"]))
        assert position == {"lastId": str(ids[1]), "limit": 2}

    def test_cursor_carries_no_filter(self, n8n):
        other = n8n.add(workflow="w2")
        older, _ = n8n.add_many(2)
        first = page(n8n, limit=1, workflowId=n8n.workflow_id("w1"), includeData=True)
        second = page(n8n, cursor=first["nextCursor"])
        assert ids_of(second) == [older]
        assert "data" not in second["data"][0]
        assert listed(n8n, cursor=second["nextCursor"]) == [other]

    def test_self_built_cursor_gives_the_ids_of_a_workflow_just_below_it(self, n8n):
        ours = n8n.add_many(3)
        n8n.add(workflow="w2")
        ours += n8n.add_many(3)
        below = cursor(lastId=str(ours[4]), limit=3)
        query = {"workflowId": n8n.workflow_id("w1"), "includeData": True, "limit": 1}
        assert listed(n8n, cursor=below, **query) == [ours[3], ours[2], ours[1]]

    def test_cursor_may_name_an_id_that_does_not_exist(self, n8n):
        id = n8n.add()
        assert listed(n8n, cursor=cursor(lastId=str(2**31 - 1), limit=5)) == [id]
        assert listed(n8n, cursor=cursor(lastId="0", limit=5)) == []

    def test_1x_ignores_the_limit_of_the_query_even_if_the_cursor_has_none(self, n8n):
        ids = n8n.add_many(4)
        found = listed(n8n, limit=1, cursor=cursor(lastId=str(ids[-1])))
        assert len(found) == by_version(n8n, 3, 1)

    def test_bad_cursor_is_refused(self, n8n):
        n8n.add()
        assert refusal(get(n8n, "/executions", cursor="nonsense")) == 400

    @pytest.mark.n8n_on_postgres
    def test_cursor_beyond_32_bits_is_refused(self, n8n):
        n8n.add()
        beyond = cursor(lastId=str(2**31), limit=1)
        assert refusal(get(n8n, "/executions", cursor=beyond)) == by_version(n8n, 400, 500)


class TestHiding:
    def test_running_execution_is_listed_only_as_running_until_it_ends(self, n8n):
        id = n8n.add("running")
        assert listed(n8n) == []
        assert listed(n8n, status="running") == [id]
        running = fetch(n8n, id)
        assert (running["status"], running["stoppedAt"], runs(running)) == ("running", None, {})
        n8n.end(id)
        assert listed(n8n) == [id]
        assert listed(n8n, status="running") == []

    def test_waiting_execution_is_in_no_listing_on_1x_but_is_found_by_id(self, n8n):
        id = n8n.add("waiting")
        assert listed(n8n) == listed(n8n, status="waiting") == by_version(n8n, [], [id])
        assert listed(n8n, status="running") == []
        assert fetch(n8n, id)["status"] == "waiting"

    @pytest.mark.one_process
    def test_queued_execution_is_listed_as_new_without_a_start(self, n8n):
        running = n8n.add("running")
        queued = n8n.add("new")
        [row] = page(n8n)["data"]
        assert (row["id"], row["status"], row["startedAt"]) == (str(queued), "new", None)
        n8n.end(queued, "canceled")
        n8n.end(running)
        assert fetch(n8n, queued)["startedAt"] is None

    def test_pruned_execution_is_gone_everywhere(self, n8n):
        pruned, kept = n8n.add_many(2)
        n8n.prune(pruned)
        assert page(n8n, limit=1)["nextCursor"] is None
        assert listed(n8n) == [kept]
        assert refusal(get(n8n, f"/executions/{pruned}")) == 404


class TestFilters:
    def test_status_and_workflow_filter_together(self, n8n):
        n8n.add()
        failed, other = n8n.add("error"), n8n.add("error", "w2")
        assert listed(n8n, status="error") == [other, failed]
        assert listed(n8n, status="error", workflowId=n8n.workflow_id("w1")) == [failed]

    def test_unknown_workflow_has_no_executions(self, n8n):
        n8n.add()
        assert page(n8n, workflowId="nothing") == {"data": [], "nextCursor": None}

    def test_status_is_one_known_value(self, n8n):
        for status in ("finished", "error,success", ["error", "success"]):
            assert refusal(get(n8n, "/executions", status=status)) == 400
        for status in ("crashed", "new", "unknown"):
            assert get(n8n, "/executions", status=status).status_code == by_version(n8n, 400, 200)

    def test_1x_refuses_a_parameter_that_it_does_not_know(self, n8n):
        for path in ("/executions", f"/executions/{n8n.add()}"):
            for name in ("colour", "ignoreDataSizeLimit", "redactExecutionData"):
                assert get(n8n, path, **{name: True}).status_code == by_version(n8n, 400, 200)

    def test_start_time_filters_are_inclusive_and_only_on_2x(self, n8n):
        id = n8n.add()
        started = fetch(n8n, id)["startedAt"]
        assert refusal(get(n8n, "/executions", startedAfter=started[:10])) == 400
        if n8n.version == 1:
            assert refusal(get(n8n, "/executions", startedAfter=started)) == 400
        else:
            assert listed(n8n, startedAfter=started, startedBefore=started) == [id]
            assert listed(n8n, startedAfter="2999-01-01T00:00:00.000Z") == []


class TestFields:
    def test_each_kind_of_answer_has_its_fields(self, n8n):
        id = n8n.add()
        storage = by_version(n8n, set(), STORAGE)
        extras = {"tracingContext", "deduplicationKey"}
        extras |= {"binaryDataSizeBytes", "usedPrivateCredentials"}
        by_id = LISTED | {"createdAt", "deletedAt"} | storage | by_version(n8n, set(), extras)
        assert set(page(n8n)["data"][0]) == LISTED
        assert set(page(n8n, includeData=True)["data"][0]) == LISTED | PAYLOAD | storage
        assert set(page(n8n, f"/executions/{id}")) == by_id
        assert set(fetch(n8n, id)) == by_id | PAYLOAD

    def test_ids_are_text_and_times_are_utc_with_milliseconds(self, n8n):
        id = n8n.add()
        execution = fetch(n8n, id)
        assert execution["id"] == str(id)
        assert execution["workflowId"] == execution["workflowData"]["id"] == n8n.workflow_id("w1")
        assert execution["workflowData"]["name"] == "w1"
        assert all(TIME.fullmatch(execution[t]) for t in ("createdAt", "startedAt", "stoppedAt"))

    def test_listed_payload_equals_the_one_fetched_by_id(self, n8n):
        id = n8n.add(items=[{"a": 1}, {"b": [2]}])
        [row], execution = page(n8n, includeData=True)["data"], fetch(n8n, id)
        assert row == {name: execution[name] for name in row}
        assert items(row) == [{"a": 1}, {"b": [2]}]

    def test_nul_and_lone_surrogate_come_back_as_sent(self, n8n):
        odd = [{"name": "a\0b \ud83d é"}]
        assert items(fetch(n8n, n8n.add(items=odd))) == odd

    def test_failed_execution_names_its_node_and_error(self, n8n):
        execution = fetch(n8n, n8n.add("error"))
        result = execution["data"]["resultData"]
        assert (execution["status"], execution["finished"]) == ("error", False)
        assert result["lastNodeExecuted"] == result["error"]["node"]["name"] == "Work"
        assert result["error"]["message"] == runs(execution)["Work"][0]["error"]["message"]

    def test_answers_are_gzipped_only_on_request(self, n8n):
        n8n.add_many(20)
        for asked, given in (("gzip", "gzip"), ("identity", None)):
            answer = get(n8n, "/executions", headers={"Accept-Encoding": asked})
            assert answer.headers.get("Content-Encoding") == given


class TestLifecycle:
    def test_waiting_execution_has_a_stop_time_and_its_finished_nodes(self, n8n):
        execution = fetch(n8n, n8n.add("waiting"))
        assert execution["stoppedAt"]
        assert not execution["finished"]
        assert execution["waitTill"].startswith("3000-")
        assert "Hook" in runs(execution)
        assert ("resumeToken" in execution["data"]) == by_version(n8n, False, True)

    def test_resuming_keeps_the_id_and_the_runs_but_1x_resets_the_start(self, n8n):
        id = n8n.add("waiting")
        before = fetch(n8n, id)
        n8n.end(id)
        after = fetch(n8n, id)
        assert (after["status"], after["finished"], after["waitTill"]) == ("success", True, None)
        assert runs(after)["Hook"] == runs(before)["Hook"]
        assert after["createdAt"] == before["createdAt"]
        assert (after["startedAt"] == before["startedAt"]) == by_version(n8n, False, True)

    def test_execution_canceled_while_waiting_keeps_its_finished_nodes(self, n8n):
        id = n8n.add("waiting")
        n8n.end(id, "canceled")
        execution = fetch(n8n, id)
        assert (execution["status"], execution["waitTill"]) == ("canceled", None)
        assert "Hook" in runs(execution)

    def test_retry_is_a_new_execution_that_repeats_the_runs_that_succeeded(self, n8n):
        id = n8n.add("error")
        retry = fetch(n8n, n8n.retry(id))
        original = fetch(n8n, id)
        assert (retry["mode"], retry["retryOf"], retry["status"]) == ("retry", str(id), "success")
        assert (original["status"], original["retrySuccessId"]) == ("error", retry["id"])
        assert runs(retry)["Hook"] == runs(original)["Hook"]
        [work] = runs(retry)["Work"]
        assert work["executionStatus"] == "success"

    def test_the_api_retries_as_often_as_it_is_asked_and_answers_200_for_a_failure(self, n8n):
        id = n8n.add("error")
        n8n.retry_status = lambda _: "error"  # as the real one's does by itself
        answers = [ask_for_retry(n8n, id, loadWorkflow=load) for load in (False, True)]
        assert [answer.status_code for answer in answers] == [200, 200]
        rows = [answer.json() for answer in answers]
        retry_of = by_version(n8n, id, str(id))
        assert [(int(r["id"]), r["retryOf"], r["status"], "data" in r) for r in rows] == [
            (id + 1, retry_of, "error", True),
            (id + 2, retry_of, "error", True),
        ]

    def test_the_api_refuses_to_retry_a_success_or_what_it_has_pruned(self, n8n):
        success, pruned = n8n.add(), n8n.add("error")
        n8n.prune(pruned)
        assert refusal(ask_for_retry(n8n, success)) == by_version(n8n, 400, 409)
        assert refusal(ask_for_retry(n8n, pruned)) == 404

    def test_a_retry_needs_its_own_scope_on_2x(self, n8n):
        id = n8n.add("error")
        for scope, status in (
            ("execution:read", by_version(n8n, 200, 403)),
            ("execution:retry", 200),
        ):
            assert ask_for_retry(n8n, id, n8n.new_key([scope])).status_code == status

    def test_retry_of_a_retry_names_its_parent_and_not_the_first_attempt(self, n8n):
        first = n8n.add("error")
        second = n8n.retry(first, "error")
        third = n8n.retry(second)
        links = [(row["retryOf"], row["retrySuccessId"]) for row in page(n8n)["data"]]
        assert links == [(str(second), None), (str(first), str(third)), (None, None)]
        assert runs(fetch(n8n, third))["Hook"] == runs(fetch(n8n, first))["Hook"]

    @pytest.mark.one_process
    def test_crashed_execution_is_listed_without_a_wait_and_counts_as_error_on_1x(self, n8n):
        id = n8n.add("running")
        n8n.crash(id)
        [row] = page(n8n)["data"]
        assert (row["status"], row["finished"], row["waitTill"]) == ("crashed", False, None)
        assert listed(n8n, status="error") == by_version(n8n, [id], [])


class TestWithheldData:
    def test_row_without_data_is_left_out_of_a_page_with_data(self, n8n):
        oldest, damaged, newest = n8n.add_many(3)
        n8n.lose_data(damaged)
        assert listed(n8n) == [newest, damaged, oldest]
        assert listed(n8n, includeData=True) == [newest, oldest]

    def test_page_that_loses_its_last_row_continues_from_the_row_before(self, n8n):
        _, damaged, newest = n8n.add_many(3)
        n8n.lose_data(damaged)
        short = page(n8n, includeData=True, limit=2)
        assert ids_of(short) == [newest]
        assert json.loads(base64.b64decode(short["nextCursor"]))["lastId"] == str(newest)

    def test_page_that_loses_every_row_ends_the_listing_early(self, n8n):
        _, damaged = n8n.add_many(2)
        n8n.lose_data(damaged)
        assert page(n8n, includeData=True, limit=1) == {"data": [], "nextCursor": None}

    def test_row_without_data_is_found_by_id_only_without_data(self, n8n):
        id = n8n.add()
        n8n.lose_data(id)
        assert page(n8n, f"/executions/{id}")["status"] == "success"
        answer = get(n8n, f"/executions/{id}", includeData=True)
        assert refusal(answer) == by_version(n8n, 400, 404)

    def test_corrupt_row_fails_the_page_on_1x_and_is_left_out_on_2x(self, n8n):
        sound, damaged = n8n.add_many(2)
        n8n.corrupt_data(damaged)
        assert listed(n8n) == [damaged, sound]
        if n8n.version == 1:
            assert refusal(get(n8n, "/executions", includeData=True)) == 400
        else:
            assert listed(n8n, includeData=True) == [sound]

    def test_corrupt_row_is_found_by_id_only_without_data(self, n8n):
        id = n8n.add()
        n8n.corrupt_data(id)
        assert page(n8n, f"/executions/{id}")["status"] == "success"
        answer = get(n8n, f"/executions/{id}", includeData=True)
        assert refusal(answer) == by_version(n8n, 400, 500)

    def test_2x_flags_a_large_payload_at_the_top_level_and_gives_it_on_request(self, n8n):
        large = [{"text": "x" * DISPLAY_LIMIT}]
        id = n8n.add(items=large)
        if n8n.version == 1:
            assert items(fetch(n8n, id)) == large
            return
        for cut in (fetch(n8n, id), *page(n8n, includeData=True)["data"]):
            assert cut["dataTooLargeToDisplay"] is True
            assert cut["jsonSizeBytes"] > DISPLAY_LIMIT
            assert cut["workflowData"]["nodes"]
            assert runs(cut) == {}
        [row] = page(n8n, includeData=True, ignoreDataSizeLimit=True)["data"]
        for whole in (row, fetch(n8n, id, ignoreDataSizeLimit=True)):
            assert "dataTooLargeToDisplay" not in whole
            assert items(whole) == large

    def test_2x_says_inside_the_data_that_it_has_redacted_the_items(self, n8n):
        id = n8n.add(items=[{"email": "ada@example.com"}])
        assert "redactionInfo" not in fetch(n8n, id)["data"]
        if n8n.version == 1:
            return
        [row] = page(n8n, includeData=True, redactExecutionData=True)["data"]
        for redacted in (row, fetch(n8n, id, redactExecutionData=True)):
            info = {"isRedacted": True, "reason": "user_requested", "canReveal": True}
            assert redacted["data"]["redactionInfo"] == info
            assert items(redacted) == [{}]


class TestRefusals:
    def test_key_is_a_jwt_without_an_expiry(self, n8n):
        _, claims, _ = n8n.key.split(".")
        assert "exp" not in json.loads(base64.urlsafe_b64decode(claims + "=="))

    def test_missing_or_wrong_key_is_401(self, n8n):
        for path in ("/executions", "/executions/1", "/workflows"):
            for key in (None, "wrong"):
                assert refusal(get(n8n, path, headers={"X-N8N-API-KEY": key})) == 401

    @pytest.mark.parametrize("scope", ["execution:list", "execution:read", "workflow:list"])
    def test_each_route_needs_its_own_scope_on_2x(self, n8n, scope):
        routes = {
            "execution:list": "/executions?includeData=true",
            "execution:read": f"/executions/{n8n.add()}?includeData=true",
            "workflow:list": "/workflows",
        }
        headers = {"X-N8N-API-KEY": n8n.new_key([scope])}
        for needed, path in routes.items():
            expected = 200 if needed == scope else by_version(n8n, 200, 403)
            assert get(n8n, path, headers=headers).status_code == expected

    def test_unknown_execution_and_unknown_route_differ_only_by_capitals(self, n8n):
        n8n.add()
        for path, message in (("/executions/999999", "Not Found"), ("/nothing", "not found")):
            answer = get(n8n, path)
            assert (refusal(answer), answer.json()["message"]) == (404, message)

    def test_id_must_be_a_positive_number(self, n8n):
        n8n.add()
        assert refusal(get(n8n, "/executions/abc")) == 400
        assert refusal(get(n8n, "/executions/0")) == by_version(n8n, 404, 400)
        assert refusal(get(n8n, f"/executions/{2**31 - 1}")) == 404

    @pytest.mark.n8n_on_postgres
    def test_id_beyond_32_bits_is_refused(self, n8n):
        n8n.add()
        assert refusal(get(n8n, f"/executions/{2**31}")) == by_version(n8n, 400, 500)

    def test_path_outside_the_api_answers_html(self, n8n):
        for accept, status in (("*/*", 200), ("application/json", 404)):
            answer = get(n8n, "/executions", prefix="", headers={"Accept": accept})
            assert answer.status_code == status
            assert answer.headers["Content-Type"].startswith("text/html")


class TestWorkflows:
    def test_workflow_is_listed_with_its_definition(self, n8n):
        n8n.add()
        workflows = page(n8n, "/workflows", limit=250, excludePinnedData=True)["data"]
        [workflow] = [each for each in workflows if each["id"] == n8n.workflow_id("w1")]
        assert (workflow["name"], workflow["active"], workflow["isArchived"]) == ("w1", True, False)
        assert {"Hook", "Work"} <= {node["name"] for node in workflow["nodes"]}
        assert {"connections", "settings", "versionId", "updatedAt"} <= set(workflow)
        assert "pinData" not in workflow

    def test_workflows_are_paged_by_offset(self, n8n):
        n8n.add(workflow="w1")
        n8n.add(workflow="w2")
        pages = [page(n8n, "/workflows", limit=1)]
        assert json.loads(base64.b64decode(pages[0]["nextCursor"])) == {"limit": 1, "offset": 1}
        while pages[-1]["nextCursor"]:
            pages.append(page(n8n, "/workflows", cursor=pages[-1]["nextCursor"]))
        walked = [workflow["id"] for each in pages for workflow in each["data"]]
        assert sorted(walked) == sorted(each["id"] for each in page(n8n, "/workflows")["data"])
        assert get(n8n, "/workflows", limit=251).status_code == by_version(n8n, 400, 200)

    def test_archived_workflow_is_listed_and_keeps_its_executions(self, n8n):
        id = n8n.add(workflow="retired")
        n8n.archive("retired")
        [workflow] = [each for each in page(n8n, "/workflows")["data"] if each["name"] == "retired"]
        assert (workflow["isArchived"], workflow["active"]) == (True, False)
        assert listed(n8n, workflowId=workflow["id"]) == [id]
