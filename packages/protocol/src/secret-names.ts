// Which variables hold a secret, going by their names and values alone.

/** A shorter value is often a part of ordinary text. So it is masked only if it is surely a secret, and as a whole word. */
export const MIN_SECRET_LENGTH = 6;
/** Such as `_PROD` or `_2`, which may follow the word that says what a variable holds. */
const QUALIFIERS = /(_(PROD|PRODUCTION|LIVE|STAGING|DEV|TEST|OLD|NEW|\d+))+$/i;
/** People choose these, so they can be short, or a plain word. */
const PASSWORD_NAME = /(?<!BY|COM)PASS$|PASS(WORD|WD|PHRASE|CODE)$|_PWD?$|(^|_)(PIN|PIN_?CODE|CVV|CVC)$/i;
/** A variable with such a name is a secret, whatever its value. */
const SECRET_NAME =
  /(KEY|SECRET|TOKEN|PASS|CREDENTIALS?|_AUTH|AUTHORIZATION|COOKIE|SALT|DSN|HEADERS)$|^(REDIS|RIENDA_DATABASE)_URL$/i;
/** One with such a name may be. */
const SUSPECT_NAME = /KEY|SECRET|TOKEN|PASSW/i;
const SETTING_NAME = /_MODEL$|^RIENDA_\w+_(URL|MS|BYTES)$/;
export const URL_PASSWORD = /:\/\/[^/@\s]*:([^/\s]+)@/;
/** A word, a number up to the length of a date, or something as short as `4o` or `llama3`. */
const ORDINARY_PART = /^(\p{Lu}?\p{Ll}{1,15}|\p{Lu}{1,15}|\d{1,8}|[\p{L}\d]{0,6})$/u;
/** A variable such as `REQUIRE_PIN` only switches something on or off. */
const SWITCH = /^(true|false|yes|no|on|off|none|null|0|1|)$/i;

function isNamed(pattern: RegExp, name: string): boolean {
  return pattern.test(name.replace(QUALIFIERS, ""));
}

/** Whether a value reads as a setting, such as a model's name, a region, an address or a path. */
function isOrdinary(value: string): boolean {
  return !/secret|passw|^sk[-_]/i.test(value) && value.split(/[-_./:@, ]/).every((part) => ORDINARY_PART.test(part));
}

export function isNamedLikeSecret(name: string): boolean {
  return isNamed(PASSWORD_NAME, name) || isNamed(SECRET_NAME, name);
}

/** `isOurs` says that the project sets or uses the variable. */
export function holdsSecret(name: string, value: string, isOurs: boolean): boolean {
  if (isNamedLikeSecret(name) || URL_PASSWORD.test(value)) return true;
  return (isOurs || SUSPECT_NAME.test(name)) && !SETTING_NAME.test(name) && !isOrdinary(value);
}

/** Whether a value is a secret even if it is short. `SORT_KEY=id` and `API_KEY=test` are not. */
export function isSecretIfShort(name: string, value: string): boolean {
  if (SWITCH.test(value)) return false;
  return isNamed(PASSWORD_NAME, name) || (isNamed(SECRET_NAME, name) && /\P{L}/u.test(value));
}
