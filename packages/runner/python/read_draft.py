"""Prints what the Python source on standard input declares, as JSON, without executing any of it."""

from __future__ import annotations

import ast
import json
import sys


def read(source: str) -> dict[str, object]:
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        return {"syntaxError": str(getattr(error, "msg", error)), "line": getattr(error, "lineno", None)}
    functions = [node.name for node in module.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]
    schema: object = None
    for node in module.body:
        if not isinstance(node, (ast.Assign, ast.AnnAssign)) or node.value is None:
            continue
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if any(isinstance(target, ast.Name) and target.id == "schema" for target in targets):
            try:
                schema = ast.literal_eval(node.value)
            except (ValueError, TypeError):
                schema = None
    return {"functions": functions, "schema": schema}


print(json.dumps(read(sys.stdin.read()), default=str))
