"""An error often quotes the request that failed, and what is reported stays in the ledger."""

import os
import re
from urllib.parse import quote

SECRET_NAME = re.compile(r"(KEY|SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)$", re.IGNORECASE)
URL_PASSWORD = re.compile(r"://[^/@\s]*:([^/\s]+)@")
# A shorter value would mask ordinary words.
MIN_LENGTH = 6


def _secret_in(name: str, value: str) -> str:
    if SECRET_NAME.search(name):
        return value
    return found[1] if (found := URL_PASSWORD.search(value)) else ""


def without_secrets(text: str) -> str:
    names = {
        form: name
        for name, value in os.environ.items()
        if len(secret := _secret_in(name, value)) >= MIN_LENGTH
        for form in (secret, quote(secret, safe="", errors="surrogateescape"))
    }
    # The longest goes first, because a shorter secret may be a part of it.
    for form in sorted(names, key=len, reverse=True):
        text = text.replace(form, f"[masked {names[form]}]")
    return text
