import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";

async function ofTree(pid: number): Promise<number> {
  const read = (file: string): Promise<string> => readFile(`/proc/${pid}/${file}`, "utf8").catch(() => "");
  const [status, children] = await Promise.all([read("status"), read(`task/${pid}/children`)]);
  const below = await Promise.all((children.match(/\d+/g) ?? []).map((child) => ofTree(Number(child))));
  return below.reduce((sum, bytes) => sum + bytes, Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1] ?? 0) * 1024);
}

/** The resident bytes of a process and its children. It counts buffers and native memory, which a heap limit would not. */
export async function residentBytes(pid: number): Promise<number> {
  if (process.platform === "linux") return ofTree(pid);
  const { stdout } = await promisify(execFile)("ps", ["-o", "rss=", "-g", String(pid)]).catch(() => ({ stdout: "" }));
  return (stdout.match(/\d+/g) ?? []).reduce((sum, kilobytes) => sum + Number(kilobytes) * 1024, 0);
}
