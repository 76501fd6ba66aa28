# saludar.py declares no effect, so every call would wait for a person. This says that it only reads.
tools:
  saludar: { effect: read }
