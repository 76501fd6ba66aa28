import json
from pathlib import Path
from typing import Protocol

# Stands in for a mail service.
OUTBOX = Path(".rienda/avisos.jsonl")

schema = {
    "name": "enviar_aviso",
    "description": "Envía un aviso por correo.",
    "parameters": {
        "type": "object",
        "properties": {"para": {"type": "string", "format": "email"}, "texto": {"type": "string"}},
        "required": ["para", "texto"],
    },
    "effect": "irreversible",
    "keyTtl": "1h",
}


class Context(Protocol):
    idempotency_key: str
    facts: dict[str, bool]


def key(para: str, texto: str) -> str:
    return f"{para} {texto}"


def facts(para: str) -> dict[str, bool]:
    return {"interno": para.endswith("@example.com")}


def approval(ctx: Context) -> bool:
    return not ctx.facts["interno"]


def enviar_aviso(para: str, texto: str, ctx: Context) -> dict[str, str]:
    OUTBOX.parent.mkdir(exist_ok=True)
    with OUTBOX.open("a") as outbox:
        outbox.write(json.dumps({"id": ctx.idempotency_key, "para": para, "texto": texto}) + "\n")
    return {"enviado": para}


def reconcile(para: str, ctx: Context) -> dict[str, object]:
    sent = OUTBOX.exists() and ctx.idempotency_key in OUTBOX.read_text()
    return {"outcome": "happened", "result": {"enviado": para}} if sent else {"outcome": "did_not_happen"}
