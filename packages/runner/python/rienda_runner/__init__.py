"""Rienda's runner for Python tools. It needs only the standard library, from Python 3.9 on."""
