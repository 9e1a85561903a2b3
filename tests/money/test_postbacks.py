"""Buyers send postbacks again, correct them and spell themselves in many ways."""

from decimal import Decimal

import pytest

from testkit import trade
from testkit.flows import ADA, BO, arrive_in_turn, fail_after_the_work, take_items_back
from testkit.trade import statements, unbooked


@pytest.mark.parametrize(
    ("postbacks", "net", "problems"),
    [
        ([(40, None), (35, None), (40, None), (40, None)], 35, ["earlier_amount"]),
        ([(40, None), (35, None), (40, None), (30, None)], 30, []),
        ([(40, "a"), (35, "b"), (40, "a")], 35, []),
        ([(40, "a"), (35, "b"), (40, "c"), (35, "b")], 40, []),
        ([(40, "a"), (40, "b"), (35, "c"), (40, "b")], 35, []),
    ],
)
def test_an_old_postback_does_not_undo_a_correction(store, happen, postbacks, net, problems):
    for day, (price, message) in enumerate(postbacks, 10):
        sale = {"email": ADA, "buyer": "A", "order_no": "1", "price": price, "message": message}
        happen(f"11-{day} 10:00", "sold", **sale)
        store.tick()
    assert statements(store) == {("11", "A"): net}
    assert unbooked(store) == [("sale", problem) for problem in problems]


def test_two_equal_credits_count_twice_if_their_ids_differ(store, happen):
    happen("11-03 10:01", "sold", email=ADA, buyer="A", order_no="1", price=40)
    for day, message in enumerate(["a", "b", "a", "b"], 10):
        happen(f"11-{day} 10:00", "returned", buyer="A", order_no="1", refund=5, message=message)
        store.tick()
    assert (statements(store), unbooked(store)) == ({("11", "A"): 30}, [])


def test_a_return_that_is_sent_again_keeps_its_sale_through_a_reference(store, happen):
    returned = {"email": ADA, "buyer": "A", "reference": "postback-7"}
    for month, price in (("10", 22), ("11", 30)):
        happen(f"{month}-03 10:00", "received", email=ADA)
        happen(f"{month}-03 10:01", "sold", email=ADA, buyer="A", price=price)
        happen(f"{month}-09 10:00", "returned", **returned)
    store.tick()
    assert statements(store) == {("10", "A"): 0, ("11", "A"): 30}


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0)])
def test_a_buyer_is_one_buyer_in_any_case(store, n8n, happen, order):
    ids = [
        happen("11-03 10:00", "sold", email=ADA, buyer="müller", price=40),
        happen("11-04 10:00", "sold", email=BO, buyer="Müller ", price=10),
        happen("11-05 10:00", "sold", email=BO, buyer="müller", price=10),
        happen("11-06 10:00", "returned", email=ADA, buyer="MÜLLER", refund=5),
    ]
    arrive_in_turn(n8n, store, [ids[place] for place in order])
    assert (statements(store), unbooked(store)) == ({("11", "MÜLLER"): 45}, [])


def test_a_spelling_goes_with_its_last_event(store, n8n, happen):
    happen("11-03 10:00", "sold", email=ADA, buyer="acme", price=40)
    corrected = happen("11-04 10:00", "sold", email=BO, buyer="Acme", price=10)
    fail_after_the_work(n8n, corrected)
    store.tick()
    assert statements(store) == {("11", "Acme"): 50}
    take_items_back(n8n, corrected)
    store.tick()
    assert statements(store) == {("11", "acme"): 40}


def test_a_return_by_email_finds_the_one_client_that_sold_to_that_buyer(store, n8n, apply):
    for client in ("sunny", "apex"):
        trade.tag(n8n, client, client)
        trade.happen(n8n, "11-03 10:00", "received", client, email=ADA)
    trade.happen(n8n, "11-03 10:01", "sold", "sunny", email=ADA, buyer="A", price=30)
    trade.happen(n8n, "11-03 10:01", "sold", "apex", email=ADA, buyer="B", price=20)
    trade.happen(n8n, "11-09 10:00", "returned", "shared", email=ADA, buyer="B")
    apply(trade.clients("sunny", "apex") + trade.rules(["sunny", "apex", "shared"]))
    store.tick()
    refunds = "SELECT client, amount FROM puller.ledger WHERE kind = 'refund'"
    assert (store.rows(refunds), unbooked(store)) == ([{"client": "apex", "amount": -20}], [])


def test_cents(store, n8n, apply):
    apply(trade.rules().replace('"money"', '"cents"'))
    trade.happen(n8n, "11-03 10:00", "sold", email=ADA, buyer="A", price="4210")
    trade.happen(n8n, "11-03 10:00", "sold", email=BO, buyer="A", price=1999)
    trade.happen(n8n, "11-04 10:00", "returned", email=BO, buyer="A", refund="")
    store.tick()
    assert statements(store) == {("11", "A"): Decimal("42.10")}


def test_a_line_added_by_hand_stays_and_settles_what_was_not_booked(store, happen, apply):
    happen("11-03 10:00", "sold", email=ADA, buyer="Acme", price=40)
    unread = happen("11-04 10:00", "sold", email=BO, buyer="Acme", price="1,250")
    stray = happen("11-05 10:00", "returned", buyer="Acme", order_no="9")
    store.tick()
    adjust = ("adjust", "--yes", "--month=2025-11", "--note=Agreed by phone")
    store.ok(*adjust, "$1,250.00", "--buyer= acme", f"--execution={unread}")
    store.ok(*adjust, "-5", "--buyer=Acme")
    store.ok(*adjust, "0", f"--execution={stray}")
    assert (statements(store), store.alarms("ledger_incomplete")) == ({("11", "Acme"): 1285}, [])
    assert "Agreed by phone" in store.ok("statement", "2025-11")

    store.ok("close", "2025-11", "--yes")
    store.set("time_zone", "Asia/Tokyo")
    apply(trade.rules(price='$.\\"price\\"'))
    assert statements(store) == {("11", "Acme"): 1285}
    for arguments, message in {
        "5 --buyer=Acme": "is closed",
        "1,250 --buyer=Acme": "thousands or decimals",
        "5 --buyer=Acmee": 'Did you mean "Acme"',
        "5": "Name the buyer",
        "0": "changes nothing",
        "5 --buyer=Acme --execution=99": "no execution 99",
        "5 --buyer=Acme --month=2099-01": "has not begun",
        f"5 --buyer=Acme --note={ADA}": "without an email address",
    }.items():
        result = store.cli(*adjust, *arguments.split())
        assert (result.exit_code, message in result.output) == (1, True), result.output


def test_rules_that_differ_from_a_closed_month_say_so(store, happen, rules_file):
    happen("11-03 10:00", "sold", email=ADA, buyer="A", price=40, gross=50)
    store.tick()
    store.ok("close", "2025-11", "--yes")
    file = rules_file(trade.rules(price="$.gross"))
    assert "differ from the closed month 2025-11" in store.cli("rules", "apply", file).output
    assert "differ" not in store.cli("rules", "apply", file).output


def test_a_new_buyer_may_have_a_name_like_anothers(store):
    adjust = ["adjust", "5", "--note", "Set-up fee", "--yes", "--buyer"]
    store.ok(*adjust, "Buyer 1")
    assert "--new-buyer" in store.cli(*adjust, "Buyer 2").output
    store.ok(*adjust, "Buyer 2", "--new-buyer")
    store.ok(*adjust, "buyer 2")
    nets = store.rows("SELECT buyer, net FROM puller.statements ORDER BY 1")
    assert nets == [{"buyer": "Buyer 1", "net": 5}, {"buyer": "Buyer 2", "net": 10}]
