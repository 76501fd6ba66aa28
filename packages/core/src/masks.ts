import { containsMasks, isJsonObject, type Json } from "@rienda/protocol";

/**
 * A copy in which each masked text throws when it is read. A condition that compared the mask in place of the true value
 * could miss a deny, whereas one that fails stops the call.
 */
export function withUnreadableMasks<Value extends Json>(value: Value): Value {
  if (!containsMasks(value)) return value;
  const copy = Array.isArray(value) ? [] : {};
  for (const [name, item] of Object.entries(Object(value) as Record<string, Json>)) {
    const isMasked = isJsonObject(item)
      ? containsMasks(Object.keys(item))
      : !Array.isArray(item) && containsMasks(item);
    const get = (): Json => {
      if (isMasked)
        throw new Error(
          "It reads a value that was masked as a secret before it was stored. Put a rule for this call before it.",
        );
      return withUnreadableMasks(item);
    };
    Object.defineProperty(copy, name, { enumerable: true, get });
  }
  return copy as Value;
}
