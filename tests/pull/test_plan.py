from hypothesis import given, seed, settings
from hypothesis import strategies as st

from puller.core.n8n.summary import ExecutionSummary
from puller.core.pull.plan import plan_pull

settings.register_profile("plan", max_examples=200, deadline=None, database=None)
settings.load_profile("plan")

statuses = st.sampled_from(["success", "error", "crashed", "new", "running", "waiting"])
queues = st.lists(
    st.builds(
        ExecutionSummary,
        id=st.integers(1, 60),
        workflow_id=st.just("w"),
        status=statuses,
        attempts=st.sampled_from([0, 0, 1, 5]),
        due=st.sampled_from([True, True, False]),
    ),
    max_size=40,
    unique_by=lambda summary: summary.id,
)
caps = st.integers(1, 12)
watermarks = st.integers(0, 70)


def ended(ids, **same):
    return [ExecutionSummary(id, "w", "success", **same) for id in ids]


def test_a_backlog_of_200_is_capped_at_the_oldest_60():
    plan = plan_pull(ended(range(200, 0, -1)))
    assert (plan.batch, plan.watermark, plan.capped) == (tuple(range(1, 61)), 60, True)


def test_exactly_60_is_not_capped():
    assert not plan_pull(ended(range(1, 61))).capped


def test_an_id_seen_open_and_ended_has_ended():
    plan = plan_pull([*ended([5, 5]), ExecutionSummary(5, "w", "running")])
    assert (plan.batch, plan.open_ids) == ((5,), ())


def test_failing_ids_and_new_ones_share_the_cap():
    plan = plan_pull(ended(range(1, 101), attempts=1) + ended(range(101, 201)))
    assert plan.batch == (*range(1, 31), *range(101, 131))


@seed(1)
@given(queues, watermarks, caps)
def test_the_plan_takes_as_many_due_ended_ids_as_the_cap_allows(queue, watermark, cap):
    plan = plan_pull(queue, watermark, cap)
    due = {s.id for s in queue if s.phase == "ended" and s.due}
    assert list(plan.batch) == sorted(set(plan.batch) & due)
    assert len(plan.batch) == min(cap, len(due))
    assert plan.capped == bool(due - set(plan.batch))
    assert set(plan.open_ids) == {s.id for s in queue if s.phase != "ended"}


@seed(2)
@given(queues, caps)
def test_no_untried_id_is_passed_over_for_a_newer_one(queue, cap):
    untried = sorted(s.id for s in queue if s.phase == "ended" and s.due and not s.attempts)
    taken = [id for id in plan_pull(queue, 0, cap).batch if id in untried]
    assert taken == untried[: len(taken)]
    assert taken or not untried


@seed(3)
@given(queues, watermarks, caps)
def test_the_watermark_only_rises_to_a_taken_id_and_skips_none(queue, watermark, cap):
    plan = plan_pull(queue, watermark, cap)
    assert plan.watermark >= watermark
    assert plan.watermark in (watermark, *plan.batch[-1:])
    assert plan.batch == plan_pull(queue, 0, cap).batch


@seed(4)
@given(queues, caps, st.randoms(use_true_random=False))
def test_order_and_repeats_change_nothing(queue, cap, random):
    shuffled = queue + queue[::2]
    random.shuffle(shuffled)
    assert plan_pull(shuffled, 0, cap) == plan_pull(queue, 0, cap)
