"""`guard` for the tools of pydantic-ai. It needs the extra `rienda[pydantic-ai]`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from pydantic_ai import ApprovalRequired, RunContext, ToolReturn
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ToolCallPart, UserPromptPart

from ._adapting import details_of, failure_in_words, leading_context, note_of, presenting, with_note
from ._claim import Attempt
from ._errors import Waiting
from ._guarded import Guarded, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["guard"]

Function = Callable[..., Any]


@overload
def guard(function: Function, /, **options: Unpack[Options]) -> Function: ...
@overload
def guard(**options: Unpack[Options]) -> Callable[[Function], Function]: ...
def guard(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Goes below `@agent.tool`. With `wait=False`, a call that must wait is deferred, and asks again at a resume."""
    if function is None:
        return functools.partial(guard, **options)
    guarded = Guarded(function, options, is_on_loop=True)
    takes_context = guarded.parameters.named("RunContext") is not None

    async def call(context: RunContext[Any], /, *args: Any, **kwargs: Any) -> Any:
        values = guarded.parameters.bind((context, *args) if takes_context else args, kwargs)
        try:
            attempt = Attempt(guarded, values, _name(guarded, context), run_id=_run_id(context))
            outcome = await attempt.carry_out(wait=options.get("wait", True))
        except Waiting as waiting:
            raise ApprovalRequired(details_of(waiting, guarded.tool)) from None
        except Exception as error:
            if (words := failure_in_words(error)) is None:
                raise
            raise ToolFailed(words) from error
        note, result = note_of(outcome), outcome.result
        if isinstance(result, ToolReturn):
            return dataclasses.replace(result, return_value=with_note(note, result.return_value))
        return with_note(note, result)

    return presenting(call, function, [] if takes_context else [leading_context(function, RunContext[Any])])


def _run_id(context: RunContext[Any]) -> str:
    """A run answers the user's last prompt, through any resumes. A later one may well ask for the same thing again."""
    asked = [part.timestamp for one in context.messages for part in one.parts if isinstance(part, UserPromptPart)]
    return f"{context.conversation_id or context.run_id}/{asked[-1].timestamp() if asked else ''}"


def _name(guarded: Guarded, context: RunContext[Any]) -> str:
    """A resume is a new run of the same conversation. Some providers reuse a call id, so its uses are counted."""
    parts = [part for message in context.messages for part in message.parts]
    uses = sum(isinstance(part, ToolCallPart) and part.tool_call_id == context.tool_call_id for part in parts)
    return guarded.call_name(context.conversation_id or context.run_id, context.tool_call_id, max(uses, 1))
