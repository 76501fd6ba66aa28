"""The same cases for each adapter, with the real framework."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from frameworks import Framework, LangChain, OpenAiAgents, PydanticAi
from support import PATIENCE, Desk, Proxy, in_background, until

from rienda import ToolError, current_call


class Shop:
    """Its runs are lines of a file, so that those of every process count."""

    def __init__(self, folder: Path, kind: type[Framework]) -> None:
        self.folder, self.kind = folder, kind
        self.facts = {"paid": 200}
        self.after_paying: Callable[[], object] = lambda: None
        (folder / "runs").touch()

    @property
    def runs(self) -> list[str]:
        return (self.folder / "runs").read_text().splitlines()

    def agent(self, **options: Any) -> Framework:
        def refund(order: str, amount: Decimal, note: str = "none") -> str:
            """Refunds an order."""
            assert current_call().idempotency_key
            if order == "closed":
                raise ToolError("The account is closed.")
            with (self.folder / "runs").open("a") as runs:
                print(order, repr(amount), file=runs)
            self.after_paying()
            return f"Paid {amount}."

        return self.kind(self.folder, refund, **{"wait": False, "facts": lambda: self.facts, **options})

    def parked(self, **options: Any) -> Framework:
        agent = self.agent(**options)
        assert (agent.start(order="A", amount="200"), self.runs) == (None, [])
        return agent


@pytest.fixture(params=[LangChain, OpenAiAgents, PydanticAi])
def shop(request: pytest.FixtureRequest, tmp_path: Path, desk: Desk) -> Shop:
    return Shop(tmp_path, request.param)


def in_process(work: Callable[[], object]) -> Callable[[], int | None]:
    """Forks, since importing the frameworks again would take seconds. Gives a function that waits for the exit code."""
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    return lambda: process.join(PATIENCE) or process.exitcode


ONCE = ["A Decimal('200')"]


def test_an_allowed_call_runs_and_two_runs_with_one_call_id_are_two_calls(shop: Shop, desk: Desk) -> None:
    agent = shop.agent()
    assert [agent.start(order="A", amount="5"), agent.start(order="A", amount="5")] == ["Paid 5.", "Paid 5."]
    assert (len(shop.runs), desk.statuses()) == (2, ["done", "done"])


def test_an_approved_call_runs_once_though_its_resume_is_sent_twice(shop: Shop, desk: Desk) -> None:
    agent = shop.parked()
    assert desk.pending()["args"] == {"order": "A", "amount": "200", "note": "none"}
    assert (agent.resume(), shop.runs) == (None, [])
    desk.approve()
    assert [agent.resume(), agent.resume()] == ["Paid 200.", "Paid 200."]
    assert (shop.runs, desk.statuses(), len(desk.approvals())) == (ONCE, ["done"], 1)


def test_a_call_can_wait_in_place(shop: Shop, desk: Desk) -> None:
    told = in_background(shop.agent(wait=True).start, order="A", amount="200")
    desk.approve()
    assert (told(), shop.runs) == ("Paid 200.", ONCE)


def test_the_model_is_told_of_a_rejection_a_denial_and_a_failure(shop: Shop, desk: Desk) -> None:
    agent = shop.parked()
    desk.reject("Offer a voucher")
    for told, words in [
        (agent.resume(), ["This call was not run (rejected).", "Offer a voucher"]),
        (agent.start(order="A", amount="5000"), ["This call was not run (denied).", "That is too much."]),
        (agent.start(order="closed", amount="5"), ["nothing was done. The account is closed."]),
    ]:
        assert all(part in str(told) for part in words), told
    assert (shop.runs, desk.statuses()) == ([], ["failed"])


def test_the_model_is_told_of_an_edit(shop: Shop, desk: Desk) -> None:
    agent = shop.parked()
    desk.approve(amount=150)
    for told in (str(agent.resume()), str(agent.resume())):
        assert told.startswith("A reviewer changed this call's arguments to") and '"amount": 150' in told
        assert told.endswith("Result: Paid 150.")
    assert shop.runs == ["A Decimal('150')"]


def test_an_edit_that_does_not_fit_never_runs(shop: Shop, desk: Desk) -> None:
    agent = shop.parked()
    desk.approve(note=["a", "list"])
    assert "note must be of type str" in str(agent.resume())
    assert (shop.runs, desk.statuses()) == ([], ["failed"])


def test_the_model_is_told_of_a_duplicate(shop: Shop, desk: Desk) -> None:
    agent = shop.agent(key=lambda: desk.name)
    agent.start(order="A", amount="5")
    told = str(agent.start(order="A", amount="6"))
    assert ("not run again" in told, told.endswith("Result: Paid 5."), len(shop.runs)) == (True, True, 1)


def test_each_call_names_its_run_so_that_a_repeat_in_that_run_asks(shop: Shop, desk: Desk) -> None:
    agent = shop.agent()
    for _ in range(2):
        agent.start(order="A", amount="5")
    created = [next(iter(desk.admin.tasks.events(effect["taskId"]))) for effect in desk.effects()]
    assert len({event["data"]["runId"] for event in created}) == 2


def test_changed_facts_ask_people_again(shop: Shop, desk: Desk) -> None:
    agent = shop.parked()
    desk.approve()
    shop.facts = {"paid": 20}
    assert (agent.resume(), shop.runs) == (None, [])
    assert desk.pending()["changedFacts"] == [{"path": "paid", "was": 200, "now": 20}]
    desk.approve()
    assert (agent.resume(), shop.runs) == ("Paid 200.", ONCE)


def test_of_two_processes_that_resume_at_once_one_runs_the_call(shop: Shop, desk: Desk) -> None:
    agent = shop.parked(timeout="1h")
    desk.approve()
    # The process that runs the function stays inside it until the other has had its answer.
    shop.after_paying = lambda: until((shop.folder / "None").exists)
    exits = [in_process(lambda: (shop.folder / str(agent.resume())).touch()) for _ in range(2)]
    assert ([code() for code in exits], (shop.folder / "Paid 200.").exists()) == ([0, 0], True)
    assert (agent.resume(), shop.runs, desk.statuses()) == ("Paid 200.", ONCE, ["done"])


def test_a_kill_before_the_report_leaves_a_doubt_and_no_second_run(shop: Shop, desk: Desk) -> None:
    agent = shop.parked(timeout="1s")
    desk.approve()
    shop.after_paying = lambda: os.kill(os.getpid(), signal.SIGKILL)
    assert (in_process(agent.resume)(), shop.runs) == (-signal.SIGKILL, ONCE)
    shop.after_paying = lambda: None
    assert agent.resume() is None
    doubt = until(lambda: desk.effects()[0]["doubt"])
    assert agent.resume() is None
    desk.admin.effects.resolve(desk.effects()[0]["id"], "happened", doubt_id=doubt["id"], result="The bank has it.")
    assert (agent.resume(), shop.runs) == ("The bank has it.", ONCE)


def test_a_lost_answer_is_asked_for_again(shop: Shop, desk: Desk, proxy: Proxy) -> None:
    proxy.lose_reply = lambda _request: len(proxy.requests) == 1
    assert (shop.agent().start(order="A", amount="5"), len(shop.runs), desk.statuses()) == ("Paid 5.", 1, ["done"])
