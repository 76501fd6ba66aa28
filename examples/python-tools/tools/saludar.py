import os

from dotenv import load_dotenv

# A tool as many are already written. It works without python-dotenv, and gets IDIOMA because it reads it by name.
load_dotenv()
SALUDO = "Hello" if os.getenv("IDIOMA") == "en" else "¡Hola"

schema = {
    "name": "saludar",
    "description": "Saluda a una persona por su nombre.",
    "parameters": {
        "type": "object",
        "properties": {"nombre": {"type": "string", "description": "A quién saludar"}},
        "required": ["nombre"],
    },
    "postprocess": False,
}


def saludar(nombre: str) -> str:
    print("saludando a", nombre)
    return f"{SALUDO}, {nombre}!"
