"""`guard` for the tools of LangChain and LangGraph. It needs the extra `rienda[langchain]`."""

from __future__ import annotations

import dataclasses
import functools
import secrets
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import TYPE_CHECKING, Annotated, Any, overload

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool, InjectedToolCallId
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt

from ._adapting import details_of, failure_in_words, note_of, presenting, with_note
from ._claim import Attempt, Outcome
from ._encoding import is_model
from ._errors import Waiting
from ._guarded import Guarded, Options
from ._modes import Blocking, complete

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["guard"]

Function = Callable[..., Any]
Runtime = ToolRuntime[Any, Any]

# Beside a tool's own `args_schema`, LangChain supplies the call's id only under this name.
CALL_ID = Parameter(
    "tool_call_id", Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, InjectedToolCallId]
)
RUNTIME = Parameter("rienda_runtime", Parameter.KEYWORD_ONLY, default=None, annotation=Runtime)


@overload
def guard(function: Function, /, **options: Unpack[Options]) -> Function: ...
@overload
def guard(**options: Unpack[Options]) -> Callable[[Function], Function]: ...
def guard(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Goes below `@tool`. With `wait=False`, a call that must wait interrupts the graph, and asks again at a resume."""
    if function is None:
        return functools.partial(guard, **options)
    guarded = Guarded(function, options)
    own_id, own_runtime = guarded.parameters.named("InjectedToolCallId"), guarded.parameters.named("ToolRuntime")
    added = [parameter for parameter, own in ((CALL_ID, own_id), (RUNTIME, own_runtime)) if not own]

    async def call(*args: Any, **kwargs: Any) -> Any:
        runtime = kwargs.get(own_runtime) if own_runtime else kwargs.pop(RUNTIME.name, None)
        call_id = kwargs.get(own_id) if own_id else kwargs.pop(CALL_ID.name, None)
        tools = runtime.tools if runtime else []
        tool = next((one for one in tools if wrapper in (vars(one).get("func"), vars(one).get("coroutine"))), None)
        return await _ToolCall(guarded, tool, runtime, call_id).answer(args, kwargs)

    def call_blocking(*args: Any, **kwargs: Any) -> Any:
        return complete(call(*args, **kwargs))

    wrapper = presenting(call_blocking if guarded.mode is Blocking else call, function, added)
    return wrapper


class _ToolCall:
    """A graph whose own node invokes the tool supplies no `runtime`, and so no `tool`."""

    def __init__(self, guarded: Guarded, tool: BaseTool | None, runtime: Runtime | None, call_id: str | None) -> None:
        call_id = call_id or (runtime.tool_call_id if runtime else None)
        if not call_id:
            raise TypeError(f"{guarded.tool} needs its call's id. Invoke it with the model's whole tool call.")
        self.guarded, self.tool, self.runtime, self.id = guarded, tool, runtime, call_id
        run = ensure_config().get("configurable", {})
        self.thread_id = run.get("thread_id")
        # LangGraph tells a tool of its checkpointer and its durability only under these private names.
        may_be_unsaved = run.get("__pregel_checkpointer") and run.get("__pregel_durability") != "sync"
        if may_be_unsaved and "key" not in guarded.options and guarded.options.get("effect") != "read":
            raise TypeError(
                f"{guarded.tool} was not run. LangGraph may not have saved this call, so after a crash it could run "
                'again under a new id. Invoke the graph with `durability="sync"`, or give the guard a `key`.'
            )
        self.has_artifact = tool is not None and tool.response_format == "content_and_artifact"

    async def answer(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        wait = self.guarded.options.get("wait", True)
        if not wait and self.thread_id is None:
            raise TypeError("`wait=False` needs a checkpointer and a `thread_id`, so that the graph can be resumed.")
        values = self.guarded.parameters.bind(args, kwargs)
        try:
            attempt = Attempt(self.guarded, values, self.name(), self.validate, run_id=self.run_id())
            outcome = await attempt.carry_out(wait=wait)
        except Waiting as waiting:
            # `interrupt` returns once for each earlier resume. Only Rienda can approve, so their values are ignored.
            while True:
                interrupt(details_of(waiting, self.guarded.tool))
        except Exception as error:
            if (words := failure_in_words(error)) is None:
                raise
            name = self.tool.name if self.tool else self.guarded.tool
            message = ToolMessage(words, tool_call_id=self.id, name=name, status="error")
            return (message, None) if self.has_artifact else message
        return self.told(outcome)

    def messages(self) -> list[object]:
        state = self.runtime.state if self.runtime else []
        messages = state.get("messages", []) if isinstance(state, Mapping) else getattr(state, "messages", state)
        return messages if isinstance(messages, list) else []

    def run_id(self) -> object:
        """A run answers the user's last message. A later one may well ask for the same thing again."""
        asked = [message.id for message in self.messages() if isinstance(message, HumanMessage)]
        return f"{self.thread_id}/{asked[-1]}" if asked and asked[-1] else self.thread_id

    def name(self) -> str:
        """Some providers number their calls anew in each reply, so the name also counts the uses of this id."""
        replies = [one for one in self.messages() if isinstance(one, AIMessage)]
        uses = sum(call["id"] == self.id for reply in replies for call in reply.tool_calls)
        if self.thread_id is not None:
            return self.guarded.call_name(self.thread_id, self.id, max(uses, 1))
        # With no thread nothing can be resumed, but a node can still be retried within its step.
        step = self.runtime.execution_info if self.runtime else None
        return self.guarded.call_name(step.checkpoint_id if step else secrets.token_hex(16), self.id)

    def validate(self, arguments: dict[str, Any]) -> None:
        """An edit must pass the schema that the model's own arguments passed."""
        schema: Any = self.tool.args_schema if self.tool else None
        if is_model(schema):
            schema.model_validate(arguments, by_name=True)

    def told(self, outcome: Outcome) -> Any:
        note, result = note_of(outcome), outcome.result
        if self.has_artifact:
            # A result that a person has supplied for a doubt need not be a pair.
            is_pair = outcome.has_run or (isinstance(result, list) and len(result) == 2)
            content, artifact = result if is_pair else (result, None)
            return with_note(note, content), artifact
        if note and isinstance(result, Command) and isinstance(result.update, dict) and "messages" in result.update:
            messages = [self.noted(note, message) for message in result.update["messages"]]
            return dataclasses.replace(result, update={**result.update, "messages": messages})
        return self.noted(note, result) if isinstance(result, (Command, ToolMessage)) else with_note(note, result)

    def noted(self, note: str | None, message: object) -> object:
        if isinstance(message, ToolMessage) and message.tool_call_id == self.id:
            return message.model_copy(update={"content": with_note(note, message.content)})
        return message
