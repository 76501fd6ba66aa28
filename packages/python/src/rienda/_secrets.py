"""An error often quotes the request that failed, and what is reported stays in the ledger."""

import os
import re
from urllib.parse import quote, unquote

# These follow Rienda's own rules for which variables hold a secret.
QUALIFIERS = re.compile(r"(_(PROD|PRODUCTION|LIVE|STAGING|DEV|TEST|OLD|NEW|\d+))+$")
PASSWORD_NAME = re.compile(r"(?<!BY)(?<!COM)PASS$|PASS(WORD|WD|PHRASE|CODE)$|_PWD?$|(^|_)(PIN|PIN_?CODE|CVV|CVC)$")
SECRET_NAME = re.compile(r"(KEY|SECRET|TOKEN|PASS|CREDENTIALS?|_AUTH|AUTHORIZATION|COOKIE|SALT|DSN|HEADERS)$")
SWITCHES = {"true", "false", "yes", "no", "on", "off", "none", "null", "0", "1", ""}
URL_PASSWORD = re.compile(r"://[^/@\s]*:([^/\s]+)@")
# A shorter value is often a part of ordinary text, so it is masked only as a whole word.
MIN_LENGTH = 6


def _secrets_in(name: str, value: str) -> list[str]:
    name = QUALIFIERS.sub("", name.upper())
    is_placeholder = len(value) < MIN_LENGTH and value.isalpha()
    is_named = PASSWORD_NAME.search(name) or (SECRET_NAME.search(name) and not is_placeholder)
    whole = [value, quote(value, safe="", errors="surrogateescape")] if is_named else []
    in_url = [found[1], unquote(found[1])] if (found := URL_PASSWORD.search(value)) else []
    return [] if value.lower() in SWITCHES else whole + in_url


def _pattern_of(secret: str) -> str:
    return re.escape(secret) if len(secret) >= MIN_LENGTH else rf"(?<!\w){re.escape(secret)}(?!\w)"


def without_secrets(text: str) -> str:
    names = {secret: name for name, value in os.environ.items() for secret in _secrets_in(name, value)}
    if not names:
        return text
    # The longest goes first, because a shorter secret may be a part of it.
    pattern = "|".join(map(_pattern_of, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda found: f"[masked {names[found[0]]}]", text)
