import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";
import { cacheDir, ensureProgram, SetupError, say, withLock } from "../../infra/toolchain/index.mjs";
import { convertSmolLm, SOURCE_FILES } from "./convert-smollm.ts";

export type Model = { name: string; file: string; template?: string };

type Source = { name: string; template?: string; build(scratch: string, target: string): Promise<void> };

export const LLAMA_SERVER = {
  id: "llama.cpp",
  label: "llama.cpp",
  commands: ["llama-server"],
  conda: "llama.cpp>=9222[build=cpu*]",
};

/** Best first. Some mirrors of the hub serve only the second, and only as safetensors. */
const SOURCES: Source[] = [
  {
    name: "qwen2.5-1.5b-instruct",
    build: (_scratch, target) =>
      download("Qwen/Qwen2.5-1.5B-Instruct-GGUF", "qwen2.5-1.5b-instruct-q4_k_m.gguf", target),
  },
  {
    name: "smollm2-1.7b-instruct",
    template: join(import.meta.dirname, "smollm2.jinja"),
    async build(scratch, target) {
      const quantize = await ensureProgram(LLAMA_SERVER).then((server) => resolve(server, "../llama-quantize"));
      for (const file of SOURCE_FILES) await download("HuggingFaceTB/SmolLM2-1.7B-Instruct", file, join(scratch, file));
      say("Converting the model to GGUF.");
      await convertSmolLm(scratch, join(scratch, "bf16.gguf"));
      await promisify(execFile)(quantize, [join(scratch, "bf16.gguf"), target, "Q8_0"]);
    },
  },
];

const REMEDY = "Try again, or set RIENDA_LIVE_GGUF to a GGUF file of a model that can call tools.";

class NotServedError extends Error {}

/** The file in RIENDA_LIVE_GGUF, else a cached model, else the first model that the hub serves. */
export async function ensureModel(): Promise<Model> {
  const own = process.env.RIENDA_LIVE_GGUF;
  if (own) {
    if (!existsSync(own))
      throw new SetupError(`RIENDA_LIVE_GGUF names ${own}, which does not exist.`, "Fix or unset it.");
    return { name: basename(own, ".gguf").replace(/[^\w.-]+/g, "-"), file: resolve(own) };
  }
  return withLock("models", async () => SOURCES.map(inCache).find(({ file }) => existsSync(file)) ?? buildFirst());
}

function inCache({ name, template }: Source): Model {
  return { name, template, file: join(cacheDir(), "models", `${name}.gguf`) };
}

async function buildFirst(): Promise<Model> {
  const scratch = join(cacheDir(), "models", "unfinished");
  for (const source of SOURCES) {
    await rm(scratch, { recursive: true, force: true });
    await mkdir(scratch, { recursive: true });
    try {
      const model = inCache(source);
      await source.build(scratch, join(scratch, "model.gguf"));
      await rename(join(scratch, "model.gguf"), model.file);
      return model;
    } catch (error) {
      if (!(error instanceof NotServedError)) throw error;
      say(error.message);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
  throw new SetupError("The hub serves none of the models.", REMEDY);
}

async function download(repository: string, file: string, target: string): Promise<void> {
  const url = `${process.env.HF_ENDPOINT || "https://huggingface.co"}/${repository}/resolve/main/${file}`;
  const response = await fetch(url).catch((error: Error) => {
    throw new SetupError(`Cannot reach ${url} (${error.cause ?? error}).`, REMEDY);
  });
  if (!response.ok || !response.body) {
    await response.body?.cancel();
    const message = `${url} answered ${response.status}.`;
    throw [401, 403, 404].includes(response.status) ? new NotServedError(message) : new SetupError(message, REMEDY);
  }
  const megabytes = Math.round(Number(response.headers.get("content-length")) / 1e6);
  say(`Downloading ${url}${megabytes ? ` (${megabytes} MB)` : ""}.`);
  await writeFile(target, response.body);
}
