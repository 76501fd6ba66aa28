"""`guard` for the function tools of OpenAI's Agents SDK. It needs the extra `rienda[openai-agents]`."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agents import FunctionTool, ModelBehaviorError, RunContextWrapper, RunState, function_tool
from agents.tool_context import ToolContext

from ._adapting import failure_in_words, leading_context, note_of, presenting, with_note
from ._claim import Attempt, as_id
from ._errors import Waiting
from ._guarded import Guarded, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["approve_ready", "guard"]

RunId = Callable[[RunContextWrapper[Any]], object]


def guard(*, run_id: RunId, **options: Unpack[Options]) -> Callable[[FunctionTool], FunctionTool]:
    """Goes above `@function_tool`. With `wait=False`, a call that must wait interrupts the run.

    The SDK gives a run no id that outlasts its process, so `run_id` reads one from the run's context.
    """
    return lambda tool: _GuardedTool(tool, run_id, options).build()


async def approve_ready(state: RunState[Any, Any]) -> bool:
    """Approves each interruption whose guarded call need wait no longer, and says whether there was one.

    Run the state at once if so, because those calls now hold their claims.
    """
    is_any_ready = False
    for item in state.get_interruptions():
        tool = next((one for one in item.agent.tools if one.name == item.name), None)
        owner = getattr(getattr(tool, "needs_approval", None), "__self__", None)
        # The SDK has no public way to read a saved run's context.
        run = state._context
        if not (isinstance(owner, _GuardedTool) and run and item.call_id):
            continue
        if not await owner.must_wait(run, item.arguments or "", item.call_id):
            state.approve(item)
            is_any_ready = True
    return is_any_ready


class _GuardedTool:
    def __init__(self, tool: FunctionTool, run_id: RunId, options: Options) -> None:
        if not isinstance(tool, FunctionTool) or not hasattr(tool, "__wrapped__"):
            raise TypeError("guard takes what `@function_tool` has made. Put it above that decorator.")
        self.wait = options.get("wait", True)
        # Either could stop a call after its claim was taken, which would leave an effect in doubt that never ran.
        if not self.wait and (tool.needs_approval or tool.tool_input_guardrails):
            raise TypeError(
                f"With `wait=False`, {tool.name} cannot have `needs_approval` or input guardrails. "
                "Write them as rules of Rienda's policy."
            )
        self.tool = tool
        self.run_id = run_id
        self.guarded = Guarded(tool.__wrapped__, {"tool": tool.name, **options}, is_on_loop=True)
        self.asker = self.as_tool(self.ask)
        # The SDK asks whether a call must wait, and invokes it later. Meanwhile the token that asked is kept here.
        self.tokens: list[tuple[str, str]] = []

    def build(self) -> FunctionTool:
        # As a part of a copy of the user's tool, the SDK's invoker keeps that tool's handling of errors.
        runner = dataclasses.replace(self.tool, on_invoke_tool=self.as_tool(self.run).on_invoke_tool)

        # Given its own invoker, the SDK skips `needs_approval` and interrupts whenever validation changes an argument.
        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            return await runner.on_invoke_tool(context, arguments)

        gate = self.tool.needs_approval if self.wait else self.needs_approval
        return dataclasses.replace(self.tool, on_invoke_tool=invoke, needs_approval=gate)

    async def needs_approval(self, run: RunContextWrapper[Any], parameters: dict[str, Any], call_id: str) -> bool:
        try:
            return await self.must_wait(run, json.dumps(parameters), call_id)
        except Exception:
            # The invocation asks again, and there the SDK handles the error as it does any tool's.
            return False

    async def must_wait(self, run: RunContextWrapper[Any], arguments: str, call_id: str) -> bool:
        context = ToolContext(run.context, run.usage, self.tool.name, call_id, arguments)
        try:
            return await self.asker.on_invoke_tool(context, arguments) is True
        except ModelBehaviorError:
            # The invocation tells the model that its arguments are wrong.
            return False

    def as_tool(self, step: Callable[[str, Attempt], Awaitable[Any]]) -> FunctionTool:
        """A tool that parses its arguments as the user's does, and then takes this step."""
        guarded, function = self.guarded, self.guarded.function
        takes_context = guarded.parameters.named("RunContextWrapper") is not None

        async def call(context: ToolContext[Any], /, *args: Any, **kwargs: Any) -> Any:
            values = guarded.parameters.bind((context, *args) if takes_context else args, kwargs)
            run_id = as_id(self.run_id(context), "run_id")
            name = guarded.call_name(run_id, context.tool_call_id)
            return await step(name, Attempt(guarded, values, name, run_id=run_id))

        return function_tool(
            presenting(call, function, [] if takes_context else [leading_context(function, ToolContext[Any])]),
            name_override=self.tool.name,
            strict_mode=self.tool.strict_json_schema,
            failure_error_function=None,
        )

    async def ask(self, name: str, attempt: Attempt) -> bool:
        self.pass_token(name, attempt)
        is_waiting = False
        try:
            await attempt.ask()
        except Waiting:
            is_waiting = True
        except Exception as error:
            if failure_in_words(error) is None:
                raise
        finally:
            # Even after an error the token may hold the claim, since only the answer may have been lost.
            if not is_waiting:
                self.tokens.append((name, attempt.token))
        return is_waiting

    def pass_token(self, name: str, attempt: Attempt) -> None:
        """Only one attempt has a token at a time, and one that may have run the function never gives it back."""
        for entry in [entry for entry in list(self.tokens) if entry[0] == name]:
            with suppress(ValueError):
                self.tokens.remove(entry)
                attempt.token = entry[1]
                return

    async def run(self, name: str, attempt: Attempt) -> Any:
        self.pass_token(name, attempt)
        try:
            # The SDK cannot be interrupted from inside a tool, so a call that has come this far waits in place.
            outcome = await attempt.carry_out(wait=True)
        except Exception as error:
            if (words := failure_in_words(error)) is None:
                raise
            return words
        return with_note(note_of(outcome), outcome.result)
