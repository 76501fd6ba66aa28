"""Loads one tool file, and says what is wrong with it if it cannot be loaded."""

from __future__ import annotations

import dataclasses
import inspect
import re
import sys
import time
import traceback
import types
from pathlib import Path

from .calling import Function
from .encoding import encode, encode_schema, well_formed
from .own_code import as_source, code_hash, is_kept, kept, watch_imports
from .supplied import supply_modules

RUNTIME = f"{sys.implementation.name} {sys.hexversion:x} {time.timezone} {time.altzone}"
HOOKS = ("key", "facts", "approval", "preview", "reconcile", "undo")
SETTINGS = (
    "effect",
    "env",
    "timeout",
    "callback",
    "pool",
    "postprocess",
    "driftingFacts",
    "trusted",
    "keyScope",
    "keyTtl",
    "concurrency",
    "memory",
)
SPELLINGS = {
    "key_scope": "keyScope",
    "key_ttl": "keyTtl",
    "output_schema": "outputSchema",
    "drifting_facts": "driftingFacts",
}


@dataclasses.dataclass
class Tool:
    description: dict[str, object]
    execute: Function
    hooks: dict[str, Function]


class BadToolError(Exception):
    def __init__(self, message: str, remedy: str, near: str = r"^schema\b") -> None:
        super().__init__(message)
        self.remedy = remedy
        self.near = near


def tool_name(path: Path) -> str:
    """A draft on trial is hidden, as `.<token>.<name>.py`."""
    return re.sub(r"^\.\w+\.", "", path.stem)


def import_tool(project: Path, path: Path) -> dict[str, object]:
    supply_modules()
    watch_imports(project, path)
    # Last, so that a tool named email.py or calendar.py does not hide the standard library's module.
    sys.path += [str(path.parent), str(project)]
    package = types.ModuleType("rienda_tools")
    package.__path__ = [str(path.parent)]
    module = types.ModuleType(f"rienda_tools.{tool_name(path)}")
    module.__file__ = str(path)
    module.__package__ = package.__name__
    sys.modules.update({package.__name__: package, module.__name__: module})
    exec(compile(as_source(kept(path)), str(path), "exec", dont_inherit=True), vars(module))
    return vars(module)


def read_schema(members: dict[str, object], name: str) -> dict[str, object]:
    written = members.get("schema")
    if not isinstance(written, dict):
        remedy = 'Add schema = {"name": …, "description": …, "parameters": {…}}, or start a helper\'s name with _.'
        raise BadToolError("The file has no module-level dict named schema.", remedy)
    if isinstance(written.get("function"), dict):
        written = {**written, **written["function"]}
    schema = {SPELLINGS.get(key, str(key)): value for key, value in written.items()}
    if schema.get("name") != name:
        message = f"The schema is named {schema.get('name')!r}, and the file {name!r}."
        raise BadToolError(message, "Give the file, the function and the schema one name.", r"""["']name["']\s*:""")
    if not isinstance(schema.get("parameters"), dict):
        remedy = 'Add "parameters": {"type": "object", "properties": {…}}.'
        raise BadToolError("The schema has no dict of parameters.", remedy)
    return schema


def load_tool(project: Path, path: Path) -> Tool:
    name = tool_name(path)
    members = import_tool(project, path)
    schema = read_schema(members, name)
    function = members.get(name)
    if not callable(function):
        remedy = "Give the file, the function and the schema one name."
        raise BadToolError(f"The file has no function named {name}.", remedy, r"^(async )?def ")

    parameters = encode_schema(schema["parameters"])
    declared = parameters.get("properties") if isinstance(parameters, dict) else None
    properties = declared if isinstance(declared, dict) else {}
    # Older tools have variables with these names, such as key = os.getenv(…). Only a function is a hook.
    found = {hook: members.get(hook) for hook in HOOKS if hook != name}
    hooks = {hook: Function(value, properties) for hook, value in found.items() if inspect.isfunction(value)}
    if isinstance(found.get("approval"), bool):
        hooks["approval"] = Function(lambda: found["approval"], {})

    execute = Function(function, properties)
    texts = (str(schema.get("description") or "").strip(), inspect.cleandoc(function.__doc__ or ""))
    description: dict[str, object] = {
        "name": name,
        "description": well_formed("\n\n".join(dict.fromkeys(filter(None, texts)))),
        "inputSchema": parameters,
        "outputSchema": encode_schema(schema.get("outputSchema")),
        "appliesSchemas": {"input": False, "output": False},
        "checksArgs": True,
        "numericParameters": execute.numeric,
        "hooks": [hook for hook in HOOKS if hook in hooks],
        "waivesApproval": found.get("approval") is False,
        "codeHash": code_hash(project, path),
        "runtime": RUNTIME,
        "settings": encode({key: schema[key] for key in SETTINGS if schema.get(key) is not None}),
        "keys": list(schema),
        "warnings": [],
    }
    misplaced = [hook for hook in HOOKS if hook in schema]
    if misplaced:
        remedy = f"Define a function named {misplaced[0]} in the file."
        raise BadToolError(f'"{misplaced[0]}" has no effect in the schema.', remedy, rf"""["']{misplaced[0]}["']""")
    return Tool(description, execute, hooks)


def explain(error: BaseException, path: Path) -> dict[str, object]:
    if isinstance(error, BadToolError):
        lines = enumerate(as_source(kept(path)).splitlines(), 1)
        near = next((number for number, text in lines if re.search(error.near, text)), None)
        return {"line": near, "message": str(error), "remedy": error.remedy}

    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == str(path)), None)
    # Code that a helper runs as it is imported. One that raises when the tool calls it may be right to.
    places = [(frame.filename, frame.lineno) for frame in frames if frame.name == "<module>"]
    cause = f"{type(error).__name__}: {error}"
    remedy = "The file must load without raising. A variable that it reads must be set."
    if isinstance(error, SyntaxError) and error.filename and is_kept(Path(error.filename)):
        places.append((error.filename, error.lineno))
        cause, remedy = f"{type(error).__name__}: {error.msg}", "Correct the syntax."
        line = error.lineno if error.filename == str(path) else line
    elif isinstance(error, ModuleNotFoundError):
        remedy = f"Install the package that provides {error.name} for {sys.executable}, or set RIENDA_PYTHON."
    failure: dict[str, object] = {"line": line, "message": well_formed(cause.rstrip(".") + "."), "remedy": remedy}
    file, at = next((place for place in reversed(places) if is_kept(Path(place[0]))), (str(path), line))
    return failure if file == str(path) else {**failure, "helper": {"path": str(Path(file).resolve()), "line": at}}
