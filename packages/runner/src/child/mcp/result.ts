import { canonicalJson, parseJson } from "@rienda/protocol";
import { isJsonObject, type Json, type JsonObject } from "@rienda/protocol/json";
import { leavesOf } from "../../paths.ts";
import { encode } from "../encode.ts";
import { Illustrated } from "../pictures.ts";
import { serversWord } from "./failures.ts";

/** Text stays text; anything binary becomes a short description, because a model cannot read base64. */
function partOf(part: Json): Json {
  if (!isJsonObject(part)) return part;
  if (part.type === "text") return part.text ?? "";
  const { data, blob, mimeType } = isJsonObject(part.resource) ? part.resource : part;
  const base64 = data ?? blob;
  return typeof base64 === "string" ? `[${mimeType ?? "binary"}, ${Buffer.byteLength(base64, "base64")} bytes]` : part;
}

function imagesIn(part: Json): string[] {
  const { data, blob, mimeType } = Object(Object(part).resource ?? part) as JsonObject;
  const base64 = data ?? blob;
  return typeof base64 === "string" && String(mimeType).startsWith("image/") ? [base64] : [];
}

/** What a call observes of the server's reply, and its images. Throws if the server says that the tool failed. */
export function resultOf(reply: unknown): Illustrated {
  const { content, structuredContent, isError } = encode(reply) as JsonObject;
  const blocks = Array.isArray(content) ? content : [];
  const parts = blocks.map(partOf);
  const text = parts.every((part) => typeof part === "string") ? parts.join("\n") : undefined;
  const value = structuredContent === undefined ? (text ?? parts) : together(structuredContent, parts);
  if (isError === true) {
    const error = serversWord(text || JSON.stringify(parts));
    // The text alone says whether this is a proxy's time-out, so the structured part is added afterwards.
    if (structuredContent !== undefined) error.message = JSON.stringify(value);
    throw error;
  }
  return new Illustrated(value, blocks.flatMap(imagesIn));
}

/** Most servers only repeat their structured result as text. Whatever else they say is kept beside it. */
function together(structuredContent: Json, parts: Json[]): Json {
  // Servers repeat their binary parts in the structured copy.
  const structured = JSON.parse(JSON.stringify(structuredContent), (_key, value: Json) =>
    isJsonObject(value) && typeof (value.data ?? value.blob) === "string" && "mimeType" in value
      ? partOf(value)
      : value,
  ) as Json;
  const known = new Set([structuredContent, ...leavesOf(structured).map(([, leaf]) => leaf)].map(canonicalJson));
  const isRepeat = (part: Json): boolean =>
    [part, typeof part === "string" ? parseJson(part) : part].some((form) => known.has(canonicalJson(form ?? part)));
  const more = parts.filter((part) => part !== "" && !isRepeat(part));
  if (more.length === 0) return structured;
  return { ...(isJsonObject(structured) ? structured : { result: structured }), _content: more };
}
