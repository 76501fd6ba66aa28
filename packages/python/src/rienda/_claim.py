"""The protocol of a guarded call: ask until the answer is final, run the function at most once, and report."""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import UUID

from ._decoding import Misfit, check
from ._encoding import as_text, describe, encode, is_same
from ._errors import ApiError, Refused, Waiting, is_tool_error
from ._guarded import Guarded
from ._http import RECONNECT_SECONDS, backoff
from ._modes import Mode
from ._parameters import Values
from ._requests import WAIT_SECONDS, Request, change, path
from ._secrets import without_secrets
from .types import Json

log = logging.getLogger("rienda")

LONGEST_ERROR = 4000
LONGEST_CUT_RESULT = 100_000
# After an edit or an approval, a few answers in a row say "ask again at once". More would be a busy loop.
MOST_PROMPT_REPEATS = 5
LAST_WORD_SECONDS = 3


@dataclass(frozen=True)
class Call:
    """What a guarded function can know about its own run."""

    task_id: str
    idempotency_key: str
    """For the outside service. It is the same for every try of this call."""
    facts: Json
    """As the policy and the reviewers last saw them."""


_current_call: ContextVar[Call] = ContextVar("rienda_call")


def current_call() -> Call:
    """The guarded call that is running now."""
    if (call := _current_call.get(None)) is None:
        raise RuntimeError("No guarded function is running. Call current_call() inside one, on its own thread.")
    return call


@dataclass(frozen=True)
class Outcome:
    result: Any
    """What the function returned. If it did not run now, this is the JSON that was recorded."""
    has_run: bool
    edited_args: dict[str, Json] | None
    is_duplicate: bool = False
    caveat: str | None = None
    """Why the result of a duplicate no longer stands, or is not shown."""


def as_id(value: object, option: str) -> str:
    if isinstance(value, (str, int, UUID)) and not isinstance(value, bool) and value != "":
        return str(encode(value, option))
    raise TypeError(f"`{option}` must return a text that is not empty, an int or a UUID, not {value!r}.")


def _error_text(error: BaseException) -> str:
    text = without_secrets(as_text(describe(error))).strip()
    return (text if text and is_tool_error(error) else f"{type(error).__name__}: {text}".rstrip(": "))[:LONGEST_ERROR]


class Attempt:
    """One attempt at a call, with a token that no other attempt has. Without a `name`, the call is a new one."""

    def __init__(
        self,
        guarded: Guarded,
        values: Values,
        name: str | None,
        validate: Callable[[dict[str, Any]], object] | None = None,
        *,
        run_id: object = None,
    ) -> None:
        self.token = secrets.token_urlsafe(24)
        self._guarded = guarded
        self._is_named = name is not None
        self._name = name or guarded.call_name(secrets.token_hex(16))
        self._validate = validate
        self._run_id = None if run_id is None else str(run_id) or None
        self._task_id: str | None = None
        self._proposed_values = self._values = values
        self._proposed_args = self._args = guarded.parameters.encode(values)
        # What `_values` looked like when they were made, to notice if other code changes them.
        self._snapshot = self._args
        self._looked_up: dict[str, Json] = {}
        self._misfit: str | None = None

    async def carry_out(self, *, wait: bool) -> Outcome:
        async with self._guarded.mode.open(self._guarded.options.get("client")) as mode:
            try:
                answer = await self._final_answer(mode, wait)
            except BaseException:
                await self._withdraw(mode)
                raise
            edited = None if is_same(self._args, self._proposed_args) else self._args
            if answer["status"] == "run":
                return Outcome(await self._run(mode, answer), True, edited)
        if answer["status"] == "done":
            return Outcome(answer.get("result"), False, edited, bool(answer.get("duplicate")), answer.get("message"))
        raise Refused(answer["error"]["code"], answer["error"]["message"], answer["taskId"])

    async def ask(self) -> None:
        """Raises Waiting if the call must wait. Otherwise its token may hold the claim, so carry it out next."""
        async with self._guarded.mode.open(self._guarded.options.get("client")) as mode:
            await self._final_answer(mode, wait=False)

    async def _final_answer(self, mode: Mode, wait: bool) -> Json:
        announced = None
        hold = repeats = 0
        while True:
            answer = await self._ask(mode, hold, is_patient=wait and self._task_id is not None)
            self._task_id = answer["taskId"]
            is_edited = not is_same(answer["args"], self._args)
            if is_edited:
                self._take_edit(answer["args"])
            if answer["status"] != "waiting":
                return answer
            waits = [one for one in answer["waitingOn"] if one["type"] != "caller"]
            if is_edited or not waits:
                hold, repeats = 0, repeats + 1
                if repeats > MOST_PROMPT_REPEATS:
                    await mode.sleep(RECONNECT_SECONDS)
                continue
            hold, repeats = WAIT_SECONDS, 0
            if waits != announced:
                announced, waiting = waits, Waiting(answer["taskId"], waits)
                log.info("%s: %s", self._guarded.tool, waiting)
                if on_wait := self._guarded.options.get("on_wait"):
                    await mode.call(partial(on_wait, waiting))
                if not wait:
                    raise waiting

    async def _ask(self, mode: Mode, hold: int, is_patient: bool) -> Json:
        """A call that is already waiting outlasts an outage. Each repeat looks the facts up again."""
        failures = 0
        while True:
            body = await self._body(mode)
            try:
                return await mode.send(
                    Request("POST", "/v1/claims", body, {"wait": hold}, {"idempotency-key": self._name})
                )
            except ApiError as error:
                failures += 1
                if not error.is_transient or (failures > mode.client.retries and not is_patient):
                    raise
                await mode.sleep(backoff(failures, error))

    async def _body(self, mode: Mode) -> dict[str, Json]:
        options, hooks = self._guarded.options, self._guarded.hooks
        # An edit that does not fit has no facts of its own. With the earlier ones its vote counts, and it then fails.
        if not self._misfit:
            await self._look_up(mode)
        metadata = options.get("metadata")
        if "metadata" in hooks:
            metadata = await mode.call(partial(hooks["metadata"], self._proposed_values))
        drifting = options.get("drifting_facts")
        settings = {
            "effect": options.get("effect"),
            "timeout": options.get("timeout"),
            "driftingFacts": [drifting] if isinstance(drifting, str) else encode(drifting, "drifting_facts"),
            "metadata": encode(metadata, "metadata"),
            "runId": self._run_id,
        }
        given = {name: value for name, value in settings.items() if value is not None}
        return {"tool": self._guarded.tool, "args": self._args, "token": self.token, **self._looked_up, **given}

    async def _look_up(self, mode: Mode) -> None:
        hooks, found = self._guarded.hooks, dict[str, Json]()
        try:
            if "key" in hooks:
                found["key"] = as_id(await mode.call(partial(hooks["key"], self._values)), "key")
            if "facts" in hooks:
                facts = encode(await mode.call(partial(hooks["facts"], self._values)), "facts")
                # Rienda takes null for "there is no lookup", and would then not wait for the facts of an edit.
                found["facts"] = {} if facts is None else facts
        except Exception as error:
            if self._values is self._proposed_values or not is_tool_error(error):
                raise
            self._misfit = _error_text(error)
        else:
            self._looked_up = found

    def _take_edit(self, args: dict[str, Json]) -> None:
        parameters = self._guarded.parameters
        self._args, self._misfit = args, None
        try:
            self._values = parameters.decode(args, self._proposed_values)
            if self._validate:
                check(partial(self._validate, parameters.by_name(self._values)))
            self._snapshot = parameters.encode(self._values)
        except Misfit as misfit:
            self._misfit = str(misfit)

    def _obstacle(self) -> str | None:
        """Why what was approved cannot be what runs."""
        if self._misfit:
            return f"A reviewer's edit does not fit {self._guarded.tool}: {self._misfit.rstrip('.')}."
        with suppress(TypeError):
            if is_same(self._guarded.parameters.encode(self._values), self._snapshot):
                return None
        return "The caller's own code changed the arguments while the call waited."

    async def _run(self, mode: Mode, answer: Json) -> Any:
        task_id = answer["taskId"]
        if obstacle := self._obstacle():
            await self._report(mode, task_id, "error", obstacle)
            raise Refused("invalid_args", obstacle, task_id)
        outer = _current_call.set(Call(task_id, answer["idempotencyKey"], answer.get("facts")))
        try:
            result = await mode.call(self._guarded.parameters.apply(self._guarded.function, self._values))
        except Exception as error:
            await self._report(mode, task_id, "error" if is_tool_error(error) else "unknown", _error_text(error))
            raise
        except BaseException as stop:
            # Whoever cancels must not be held up by an outage. If this is not heard, the time-out says the same.
            await self._send_if_possible(mode, self._reporting(task_id, "unknown", _error_text(stop)))
            raise
        finally:
            _current_call.reset(outer)
        await self._report(mode, task_id, "result", describe(result))
        return result

    def _reporting(self, task_id: str, field: str, value: Json) -> Request:
        return Request("POST", path("claims", task_id, "/result"), {"token": self.token, field: value})

    async def _report(self, mode: Mode, task_id: str, field: str, value: Json) -> None:
        """Raises no ApiError, which the caller would take to mean that the function has not run."""
        try:
            refusal = await self._deliver(mode, self._reporting(task_id, field, value))
            if refusal and refusal.status in (400, 413):
                cut = f"{as_text(value)[:LONGEST_CUT_RESULT]}\n[cut: Rienda did not take the whole result]"
                refusal = await self._deliver(mode, self._reporting(task_id, field, cut))
        except BaseException:
            await self._send_if_possible(mode, self._reporting(task_id, field, value))
            raise
        if refusal:
            log.error("Rienda refused the report of %s (%s): %s", self._guarded.tool, task_id, refusal)

    async def _deliver(self, mode: Mode, report: Request) -> ApiError | None:
        """Repeats the report until Rienda takes it, or refuses it for good."""
        failures = 0
        while True:
            try:
                await mode.send(report)
            except ApiError as error:
                is_from_proxy = error.code == "not_rienda" and error.status != 413
                if not (error.is_transient or error.status >= 500 or is_from_proxy):
                    return error
                failures += 1
                if failures == 1:
                    log.warning(
                        "The report of %s was not heard, and is sent until it is: %s", self._guarded.tool, error
                    )
                await mode.sleep(backoff(failures, error))
            else:
                return None

    async def _withdraw(self, mode: Mode) -> None:
        """Nobody can come back for a call that has no name, so people should not be left to decide on it."""
        if self._task_id and not self._is_named:
            await self._send_if_possible(mode, change(path("tasks", self._task_id, "/cancel")))

    async def _send_if_possible(self, mode: Mode, request: Request) -> None:
        with suppress(ApiError):
            await mode.send(replace(request, timeout=LAST_WORD_SECONDS))
