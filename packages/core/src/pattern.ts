import { messageOf } from "@rienda/protocol";
import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";

// RE2's `\s` is ASCII only, and its `.` takes a carriage return. Both get JavaScript's meaning here, so that a no-break
// space cannot carry `DROP TABLE` past a rule. Each list ends in a class, so that a dash after it starts no range.
const SPACES = String.raw`\v\p{Z}\x{feff}\s`;
const NOT_SPACES = String.raw`\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}\d`;
const NOT_A_LINE_END = String.raw`[^\n\r\x{2028}\x{2029}]`;

/** Quoted text, an escape, a bracketed class, a group's flags, or a dot. */
const TOKEN = /\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\(\?[a-zA-Z]+|\./gs;

// The cache is bounded, because an expression may compute a new pattern from each call's data.
const compiled = new LRUCache<string, RE2JS>({ max: 500, memoMethod: compile });

/** The regular expression of a CEL `matches`, which runs in linear time. Throws if RE2 lacks its syntax. */
export function compilePattern(source: string): RE2JS {
  return compiled.memo(source);
}

function compile(source: string): RE2JS {
  const tokens: string[] = source.match(TOKEN) ?? [];
  const problem = problemWith(source, tokens);
  if (problem) throw new Error(`The pattern \`${source}\` is not RE2: ${problem}.`);
  const hasDotAllFlag = tokens.some((token) => token.startsWith("(?") && token.includes("s"));
  const inClass: Record<string, string> = { "\\s": SPACES, "\\S": NOT_SPACES };
  const rewritten = source.replace(TOKEN, (token) => {
    if (token === ".") return hasDotAllFlag ? token : NOT_A_LINE_END;
    if (token.startsWith("[")) return token.replace(/\\./gs, (escaped) => inClass[escaped] ?? escaped);
    return token in inClass ? `[${inClass[token]}]` : token;
  });
  return RE2JS.compile(rewritten);
}

/** Tries the pattern as it was written, so that the answer quotes the author's own text. */
function problemWith(source: string, tokens: string[]): string | undefined {
  // To JavaScript `[^]` is any character. RE2 would read on to the next `]`, and match something else in silence.
  if (tokens.some((token) => token.startsWith("[^]")))
    return "`[^]` can be read in two ways. Write `[\\s\\S]` for any character, or `[^\\]` to leave out a bracket";
  try {
    RE2JS.compile(source);
    return undefined;
  } catch (error) {
    if (/\(\?<?[=!]/.test(source)) return "it looks ahead or behind. Use a second `matches`, joined with && or && !";
    return messageOf(error).replace(/^error parsing regexp: /, "");
  }
}
