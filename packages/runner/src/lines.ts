import type { Readable } from "node:stream";

/** Calls back with each line. A line that grows past `maxLength` is handed over as it is, so memory stays bounded. */
export function readLines(stream: Readable, maxLength: number, onLine: (line: string) => void): void {
  let rest = "";
  stream.setEncoding("utf8");
  stream.on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    if (rest.length > maxLength) {
      lines.push(rest);
      rest = "";
    }
    for (const line of lines) onLine(line);
  });
  stream.on("end", () => rest && onLine(rest));
}
