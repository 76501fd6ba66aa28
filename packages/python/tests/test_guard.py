from __future__ import annotations

import asyncio
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

import pytest
from support import Desk, Proxy, in_background, until

from rienda import ApiError, Client, Refused, ToolError, Waiting, current_call, guard


@dataclass
class Receipt:
    amount: Decimal
    day: date


class Till:
    """One function under one guard, plain or async. Either is called as a plain one."""

    def __init__(self, is_async: bool) -> None:
        self.is_async = is_async
        self.runs: list[tuple[str, Decimal]] = []
        self.act: Callable[[], object] = lambda: None

    def guarded(self, **options: Any) -> Callable[..., Receipt]:
        def refund(order: str, amount: Decimal) -> Receipt:
            self.runs.append((order, amount))
            self.act()
            return Receipt(amount, date(2026, 1, 2))

        async def refund_async(order: str, amount: Decimal) -> Receipt:
            return refund(order, amount)

        if not self.is_async:
            return guard(**options)(refund)
        guarded = guard(tool="refund", **options)(refund_async)
        return lambda *args: asyncio.run(guarded(*args))


@pytest.fixture(params=["plain", "async"])
def till(request: pytest.FixtureRequest) -> Till:
    return Till(request.param == "async")


SMALL, LARGE = Decimal("5.50"), Decimal(200)


def test_an_allowed_call_takes_two_requests_and_is_in_the_ledger(desk: Desk, proxy: Proxy, till: Till) -> None:
    seen = []
    till.act = lambda: seen.append(current_call())
    refund = till.guarded(facts=lambda order: {"paid": Decimal(9)}, metadata=lambda order: {"order": order})
    assert refund("A", SMALL).amount is SMALL
    [effect], [call] = desk.effects(), seen
    assert (effect["args"], effect["facts"]) == ({"order": "A", "amount": "5.50"}, {"paid": "9"})
    assert (effect["result"], effect["metadata"]["order"]) == ({"amount": "5.50", "day": "2026-01-02"}, "A")
    assert (call.task_id, call.facts, len(proxy.requests)) == (effect["taskId"], {"paid": "9"}, 2)
    assert call.idempotency_key
    with pytest.raises(RuntimeError, match="No guarded function is running"):
        current_call()


def test_each_invocation_is_a_new_call_unless_it_has_a_name_or_a_key(desk: Desk, till: Till) -> None:
    receipt = Receipt(SMALL, date(2026, 1, 2))
    for options, runs in [({}, 2), ({"call_id": lambda order: order}, 1), ({"key": lambda: desk.name}, 1)]:
        refund, till.runs = till.guarded(**options), []
        assert ([refund("A", SMALL), refund("A", SMALL)], len(till.runs)) == ([receipt, receipt], runs)


def test_a_name_is_for_one_call_whatever_it_holds(desk: Desk, till: Till) -> None:
    refund = till.guarded(call_id=lambda order: order)
    for order in ("ñ\n/ 🙂", "x" * 300):
        refund(order, SMALL)
        with pytest.raises(ApiError) as conflict:
            refund(order, Decimal(1))
        assert conflict.value.code == "idempotency_conflict"
    assert len(till.runs) == 2


def test_a_denied_or_rejected_call_does_not_run(desk: Desk, till: Till) -> None:
    with pytest.raises(Refused, match="That is too much") as denied:
        till.guarded()("A", Decimal(5000))
    result = in_background(till.guarded(), "A", LARGE)
    desk.reject("Not this one")
    with pytest.raises(Refused, match="Not this one") as rejected:
        result()
    assert (denied.value.code, pickle.loads(pickle.dumps(rejected.value)).code, till.runs) == ("denied", "rejected", [])


def test_a_call_waits_in_place_and_changed_facts_ask_again(desk: Desk, till: Till) -> None:
    facts, waits = {"paid": 200}, []
    result = in_background(till.guarded(facts=lambda: facts, on_wait=waits.append), "A", LARGE)
    first = desk.pending()
    until(lambda: waits)
    facts["paid"] = 20
    desk.approve()
    assert (desk.pending()["changedFacts"], till.runs) == ([{"path": "paid", "was": 200, "now": 20}], [])
    desk.approve()
    assert (result().amount, waits[0].waiting_on) == (LARGE, [{"type": "approval", "id": first["id"]}])


def test_an_edit_runs_with_its_own_key_and_facts(desk: Desk, till: Till) -> None:
    refund = till.guarded(key=lambda order: desk.name + order, facts=lambda order: {"owner": f"owner of {order}"})
    result = in_background(refund, "A", LARGE)
    edited = desk.admin.approvals.revise(desk.pending()["id"], {"order": "B", "amount": 150})
    assert edited["facts"] == {"owner": "owner of B"}
    desk.approve()
    result()
    assert (till.runs, desk.effects()[0]["key"]) == ([("B", Decimal(150))], f"{desk.name}B")


def look_up(order: str) -> dict[str, bool]:
    if order != "A":
        raise ToolError("There is no such order.")
    return {"exists": True}


@pytest.mark.parametrize(
    ("edit", "fault"),
    [({"order": 7}, "order must be of type str"), ({"gift": 1}, "there is no gift"), ({"order": "B"}, "no such order")],
)
def test_an_edit_that_does_not_fit_never_runs(desk: Desk, edit: dict[str, object], fault: str) -> None:
    till = Till(is_async=False)
    result = in_background(till.guarded(facts=look_up), "A", LARGE)
    desk.approve(**edit)
    with pytest.raises(Refused, match=fault):
        result()
    assert (till.runs, desk.statuses()) == ([], ["failed"])


def test_a_method_sends_its_defaults_and_keeps_its_own_objects(desk: Desk) -> None:
    class Shop:
        @guard(omit=["db", "session"], facts=lambda self, db: {"isOwn": self is shop and db is connection})
        def ship(self, lines: list[str], /, *boxes: int, db: object, count: int = 1, **more: object) -> object:
            return self, lines, boxes, db, count, more

    shop, lines, connection = Shop(), ["A"], object()
    result = in_background(shop.ship, lines, 3, 2**64, db=connection, day=date(2026, 1, 2), session=connection)
    approval = desk.pending()
    assert approval["args"] == {"lines": ["A"], "boxes": [3, str(2**64)], "count": 1, "day": "2026-01-02"}
    assert approval["facts"] == {"isOwn": True}
    desk.approve(count=2, day="2026-01-03")
    assert result() == (shop, lines, (3, 2**64), connection, 2, {"day": date(2026, 1, 3), "session": connection})
    assert result()[1] is lines


def test_arguments_that_change_while_people_review_them_do_not_run(desk: Desk) -> None:
    payees, paid = ["Ana"], []
    result = in_background(guard(tool="pay")(lambda payees: paid.extend(payees)), payees)
    desk.pending()
    payees.append("Mallory")
    desk.approve()
    with pytest.raises(Refused, match="changed the arguments"):
        result()
    assert (paid, desk.statuses()) == ([], ["failed"])


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ToolError(), "failed"),
        (type("ToolError", (Exception,), {})("No funds."), "failed"),
        (OSError("reset"), "in_doubt"),
        (KeyboardInterrupt(), "in_doubt"),
    ],
)
def test_only_a_tool_error_says_that_nothing_happened(desk: Desk, till: Till, error: Exception, status: str) -> None:
    def fail() -> None:
        raise error

    till.act = fail
    with pytest.raises(type(error)) as raised:
        till.guarded(timeout="1h")("A", SMALL)
    assert (raised.value, desk.statuses()) == (error, [status])


def test_a_retry_of_a_call_in_doubt_asks_a_person_and_its_error_is_reported_without_secrets(
    desk: Desk, till: Till, monkeypatch: pytest.MonkeyPatch
) -> None:
    def fail() -> None:
        raise OSError("GET /?key=sk%2Flive-4eC39 as app:s3cret@pw, 4821 of 48210")

    monkeypatch.setenv("BANK_API_KEY", "sk/live-4eC39")
    monkeypatch.setenv("BOOKS", "postgres://app:s3cret%40pw@db/books")
    monkeypatch.setenv("CARD_PIN_LIVE", "4821")
    till.act = fail
    with pytest.raises(OSError, match="4eC39"):
        till.guarded()("A", SMALL)
    with pytest.raises(Waiting):
        till.guarded(wait=False, call_id=lambda: "again")("A", SMALL)
    [effect] = desk.effects()
    assert (desk.pending()["similarTo"], len(till.runs)) == (effect["id"], 1)
    assert "key=[masked BANK_API_KEY] as app:[masked BOOKS], [masked CARD_PIN_LIVE] of 48210" in str(effect["doubt"])


def test_cancelling_withdraws_a_waiting_call_and_puts_a_running_one_in_doubt(desk: Desk) -> None:
    async def cancel_when(tool: str, is_ready: Callable[[list[object]], object]) -> None:
        signs: list[object] = []

        @guard(tool=tool, timeout="1h", on_wait=signs.append)
        async def hang() -> None:
            signs.append("running")
            await asyncio.Event().wait()

        task = asyncio.create_task(hang())
        await asyncio.to_thread(until, lambda: is_ready(signs))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_when("asks", bool))
    asyncio.run(cancel_when("free", lambda signs: "running" in signs))
    assert ([approval["status"] for approval in desk.approvals()], desk.statuses()) == (["cancelled"], ["in_doubt"])


def test_without_waiting_a_later_invocation_takes_the_call_up(desk: Desk, till: Till) -> None:
    refund = till.guarded(wait=False, call_id=lambda order: order, facts=lambda order: {"exists": True})
    for _ in range(2):
        with pytest.raises(Waiting) as waiting:
            refund("A", LARGE)
    assert waiting.value.waiting_on == [{"type": "approval", "id": desk.pending()["id"]}]
    desk.approve(amount="150")
    assert [refund("A", LARGE).amount, refund("A", LARGE).amount, len(till.runs)] == [150, 150, 1]


def test_nothing_runs_if_rienda_cannot_be_reached(proxy: Proxy, till: Till) -> None:
    proxy.lose_request = lambda _request: True
    with Client(retries=1) as client, pytest.raises(ApiError, match="Cannot reach Rienda"):
        till.guarded(client=client)("A", SMALL)
    assert till.runs == []


def test_lost_answers_and_reports_are_repeated_and_the_function_is_not(desk: Desk, proxy: Proxy, till: Till) -> None:
    proxy.lose_reply = lambda request: len(proxy.requests) == 1 or (b"/result" in request and len(proxy.requests) == 5)
    proxy.lose_request = lambda request: b"/result" in request and proxy.count(b"/result") <= 2
    with Client(retries=1) as client:
        till.guarded(client=client)("A", SMALL)
    assert (len(till.runs), proxy.count(b"/result"), desk.statuses()) == (1, 4, ["done"])


def test_a_waiting_call_outlasts_an_outage(desk: Desk, proxy: Proxy) -> None:
    proxy.lose_request = lambda _request: len(proxy.requests) in (2, 3)
    with Client(retries=0) as client:
        result = in_background(Till(is_async=False).guarded(client=client), "A", LARGE)
        until(lambda: len(proxy.requests) > 3)
        desk.approve()
        assert result().amount is LARGE


@pytest.mark.parametrize("result", [None, object(), {"text": "\0\ud83d"}, "x" * 3_000_000], ids=type)
def test_any_result_is_returned_as_it_is_and_settles_the_effect(desk: Desk, result: object) -> None:
    assert (guard(tool="free")(lambda: result)() is result, desk.statuses()) == (True, ["done"])


def test_a_read_runs_unasked(desk: Desk) -> None:
    assert guard(tool="balance", effect="read")(lambda: current_call().task_id)()
    assert (desk.approvals(), desk.effects()) == ([], [])


def test_an_argument_that_people_could_not_see_is_refused(desk: Desk) -> None:
    with pytest.raises(TypeError, match=r"db is a object.*`omit`"):
        guard(tool="free")(lambda db: pytest.fail("It ran."))(object())


def test_a_coroutine_from_a_plain_function_is_not_recorded_as_done(desk: Desk) -> None:
    with pytest.raises(ToolError, match="async def"):
        guard(tool="free")(lambda: asyncio.sleep(0))()
    assert desk.statuses() == ["failed"]


def generate(order: str) -> Iterator[str]:
    yield order


@pytest.mark.parametrize(
    ("function", "options", "fault"),
    [
        (generate, {}, "generator"),
        (lambda: None, {}, "Pass one as `tool`"),
        (look_up, {"fact": look_up}, "no option `fact`"),
        (look_up, {"key": "order"}, "`key` must be a function"),
        (look_up, {"key": lambda order_id: order_id}, "`key` takes order_id"),
        (look_up, {"facts": asyncio.sleep}, "must be async too"),
        (look_up, {"omit": ["db"]}, "`omit` names db"),
        (look_up, {"wait": False}, "needs `call_id`"),
    ],
)
def test_a_mistake_is_found_when_the_function_is_decorated(function: Any, options: Any, fault: str) -> None:
    with pytest.raises(TypeError, match=fault):
        guard(**options)(function)
