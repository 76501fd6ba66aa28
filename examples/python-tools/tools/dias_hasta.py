from datetime import date

schema = {
    "name": "dias_hasta",
    "description": "Cuenta los días que faltan hasta una fecha.",
    "parameters": {
        "type": "object",
        "properties": {"fecha": {"type": "string", "format": "date"}},
        "required": ["fecha"],
    },
    "effect": "read",
}


async def dias_hasta(fecha: str) -> dict[str, object]:
    """Si la fecha ya pasó, el resultado es negativo."""
    today = date.today()
    return {"hoy": today, "dias": (date.fromisoformat(fecha) - today).days}
