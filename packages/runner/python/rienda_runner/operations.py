"""What a worker can ask of a tool. `protocol.ts` defines the replies."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable, Mapping

from .calling import AbortSignal, Context
from .encoding import LARGEST_EXACT_INTEGER, as_text, cut_to_size, encode, well_formed
from .loading import Tool
from .pictures import stored_result
from .pinning import pins_for

Args = Mapping[str, object]

MAX_FACTS_BYTES = 64 * 1024
# The worker masks a message and then cuts it much shorter, so a secret that this cuts in two is never shown.
MAX_ERROR_CHARACTERS = 64_000
RULINGS = {"not-applicable": "allow", "approved": "allow", "user-approval": "ask", "denied": "deny"}


class HookError(Exception):
    pass


def perform(tool: Tool, operation: str, args: Args, context: Context, deadline_ms: float) -> dict[str, object]:
    misfit = tool.execute.misfit(args)
    if misfit:
        return {"kind": "invalid", "message": misfit}
    if operation == "execute":
        context.setdefault("preview", None)
    if "approvedArgs" in context:
        approved = context.pop("approvedArgs")
        args = {**args, **pins_for(tool.execute.defaults, args, approved)}
        effective = parse(tool, args, context)
        # Only what people were shown has to stay exactly the same.
        is_bound = context.get("approvedBy") != "policy" if operation == "execute" else operation in ("preview", "undo")
        if is_bound and effective != approved:
            return {"kind": "invalid", "message": not_as_approved(effective, approved)}
    # Past its deadline a claim is in doubt, and someone may be deciding that it never ran.
    if time.time() * 1000 >= deadline_ms:
        return {"kind": "not_started", "message": "The call reached its runner after its deadline."}
    try:
        value = OPERATIONS[operation](tool, args, context)
        return {"kind": "returned", **(stored_result(value) if operation == "execute" else {"value": value})}
    except BaseException as error:
        signal = context["abortSignal"]
        if isinstance(signal, AbortSignal) and signal.aborted:
            return {"kind": "aborted"}
        retryable = getattr(error, "retryable", False) is True
        return {"kind": "threw", "message": describe(error), "harmless": is_tool_error(error), "retryable": retryable}


def not_as_approved(effective: object, approved: object) -> str:
    now, shown = (args if isinstance(args, dict) else {} for args in (effective, approved))
    changed = next((name for name in [*now, *shown] if now.get(name, ...) != shown.get(name, ...)), "the arguments")
    return (
        f"Nothing was run, because the function's signature now gives {changed} another value than people approved. "
        "Give it a default that JSON can hold, or compute it inside the function."
    )


def is_tool_error(error: BaseException) -> bool:
    return any(kind.__name__ == "ToolError" for kind in type(error).__mro__)


def describe(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    is_plain = text and (is_tool_error(error) or isinstance(error, HookError))
    return well_formed(text if is_plain else f"{type(error).__name__}: {text}".rstrip(": "))[:MAX_ERROR_CHARACTERS]


def with_defaults(tool: Tool, args: Args) -> Args:
    """Hooks and the policy must see the values that the function will run with."""
    return {**tool.execute.defaults, **args}


def parse(tool: Tool, args: Args, _context: Context) -> object:
    return encode(with_defaults(tool, args))


def prepare(tool: Tool, args: Args, context: Context) -> object:
    def ask(hook: str, read: Callable[[object], object]) -> object:
        if hook not in tool.hooks:
            return None
        try:
            return read(tool.hooks[hook](with_defaults(tool, copy.deepcopy(args)), context))
        except Exception as error:
            raise HookError(f"The tool's {hook} failed: {describe(error)}") from None

    key = ask("key", as_key)
    # An eval supplies the facts of its case.
    if "facts" not in context:
        context["facts"] = ask("facts", as_facts)
    return {
        "args": parse(tool, args, context),
        "key": key,
        "facts": context["facts"],
        "opinion": ask("approval", as_opinion),
    }


def key_of(tool: Tool, args: Args, context: Context) -> object:
    return as_key(tool.hooks["key"](with_defaults(tool, args), context))


def as_key(key: object) -> str:
    if isinstance(key, float) and LARGEST_EXACT_INTEGER <= abs(key) < math.inf:
        raise HookError(f"it returned {key!r}, a float so long that other ids round to it too. Return a str or an int.")
    is_number = isinstance(key, (int, float)) and not isinstance(key, bool) and abs(key) < math.inf
    if is_number or (isinstance(key, str) and key):
        return well_formed(str(key))
    raise HookError(f"it returned {key!r} instead of a string or a number.")


def as_facts(facts: object) -> object:
    encoded = encode(facts)
    if len(as_text(encoded).encode()) > MAX_FACTS_BYTES:
        raise HookError(f"it returned more than {MAX_FACTS_BYTES} bytes.")
    return encoded


def as_opinion(answer: object) -> dict[str, str]:
    if answer is None or isinstance(answer, bool):
        return {"decision": "ask" if answer else "allow"}
    word, reason = (answer.get("type"), answer.get("reason")) if isinstance(answer, dict) else (answer, None)
    if not isinstance(word, str) or word not in RULINGS:
        raise HookError(f"it returned {answer!r}, which is not an approval value.")
    return {"decision": RULINGS[word], **({"reason": well_formed(str(reason)[:2000])} if reason else {})}


def preview(tool: Tool, args: Args, context: Context) -> object:
    return encode(tool.hooks["preview"](with_defaults(tool, args), context))


def execute(tool: Tool, args: Args, context: Context) -> object:
    return encode(tool.execute(args, context))


def undo(tool: Tool, args: Args, context: Context) -> object:
    return cut_to_size(encode(tool.hooks["undo"](with_defaults(tool, args), context)))


def reconcile(tool: Tool, args: Args, context: Context) -> object:
    answer = tool.hooks["reconcile"](with_defaults(tool, args), context)
    outcome, result = (answer.get("outcome"), answer.get("result")) if isinstance(answer, dict) else (answer, None)
    if outcome not in ("happened", "did_not_happen", "unknown"):
        raise HookError('reconcile must return {"outcome": "happened" | "did_not_happen" | "unknown"}.')
    return {"outcome": outcome, "result": cut_to_size(encode(result))}


OPERATIONS: dict[str, Callable[[Tool, Args, Context], object]] = {
    "parse": parse,
    "key": key_of,
    "prepare": prepare,
    "preview": preview,
    "execute": execute,
    "undo": undo,
    "reconcile": reconcile,
}
