// llama.cpp's own converter needs Python and PyTorch. For one known model, renaming the tensors is nearly all there is.
import { type FileHandle, open, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { encodeGguf, type Setting, type Tensor } from "./gguf.ts";

export const SOURCE_FILES = ["config.json", "tokenizer.json", "model.safetensors"];

const Config = z.object({
  bos_token_id: z.int(),
  eos_token_id: z.int(),
  hidden_size: z.int(),
  intermediate_size: z.int(),
  max_position_embeddings: z.int(),
  num_attention_heads: z.int(),
  num_hidden_layers: z.int(),
  num_key_value_heads: z.int(),
  rms_norm_eps: z.number(),
  rope_theta: z.number(),
});
type Config = z.infer<typeof Config>;

const Tokenizer = z.object({
  added_tokens: z.array(z.object({ id: z.int() })),
  model: z.object({ vocab: z.record(z.string(), z.int()), merges: z.array(z.string()) }),
});

const StoredTensors = z.record(
  z.string(),
  z.object({ dtype: z.literal("BF16"), shape: z.array(z.int()), data_offsets: z.tuple([z.int(), z.int()]) }),
);

const TENSOR_NAMES: Record<string, string> = {
  embed_tokens: "token_embd",
  norm: "output_norm",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  q_proj: "attn_q",
  k_proj: "attn_k",
  v_proj: "attn_v",
  o_proj: "attn_output",
  gate_proj: "ffn_gate",
  up_proj: "ffn_up",
  down_proj: "ffn_down",
};

const TOKEN_TYPES = { normal: 1, control: 3 };

/** Turns a folder with SmolLM2's SOURCE_FILES into a GGUF file of the same precision. */
export async function convertSmolLm(folder: string, target: string): Promise<void> {
  const config = Config.parse(JSON.parse(await readFile(join(folder, "config.json"), "utf8")));
  const tokenizer = Tokenizer.parse(JSON.parse(await readFile(join(folder, "tokenizer.json"), "utf8")));
  await using weights = await open(join(folder, "model.safetensors"));
  const settings = { ...modelSettings(config), ...tokenizerSettings(tokenizer, config) };
  await writeFile(target, encodeGguf(settings, await listTensors(weights, config)));
}

function modelSettings(config: Config): Record<string, Setting> {
  return {
    "general.architecture": { text: "llama" },
    "llama.block_count": { u32: config.num_hidden_layers },
    "llama.context_length": { u32: config.max_position_embeddings },
    "llama.embedding_length": { u32: config.hidden_size },
    "llama.feed_forward_length": { u32: config.intermediate_size },
    "llama.attention.head_count": { u32: config.num_attention_heads },
    "llama.attention.head_count_kv": { u32: config.num_key_value_heads },
    "llama.attention.layer_norm_rms_epsilon": { f32: config.rms_norm_eps },
    "llama.rope.freq_base": { f32: config.rope_theta },
  };
}

function tokenizerSettings(tokenizer: z.infer<typeof Tokenizer>, config: Config): Record<string, Setting> {
  const tokens = Object.entries(tokenizer.model.vocab).sort(([, a], [, b]) => a - b);
  const control = new Set(tokenizer.added_tokens.map(({ id }) => id));
  return {
    "tokenizer.ggml.model": { text: "gpt2" },
    "tokenizer.ggml.pre": { text: "smollm" },
    "tokenizer.ggml.tokens": { texts: tokens.map(([token]) => token) },
    "tokenizer.ggml.token_type": { i32s: tokens.map(([, id]) => TOKEN_TYPES[control.has(id) ? "control" : "normal"]) },
    "tokenizer.ggml.merges": { texts: tokenizer.model.merges },
    "tokenizer.ggml.bos_token_id": { u32: config.bos_token_id },
    "tokenizer.ggml.eos_token_id": { u32: config.eos_token_id },
    "tokenizer.ggml.add_bos_token": { bool: false },
  };
}

async function listTensors(weights: FileHandle, config: Config): Promise<Tensor[]> {
  // A safetensors file is the length of a JSON header, the header, then the data.
  const dataStart = 8 + Number((await readRange(weights, 0, 8)).readBigUInt64LE());
  const { __metadata__, ...stored } = JSON.parse(String(await readRange(weights, 8, dataStart)));
  return Object.entries(StoredTensors.parse(stored)).map(([source, { shape, data_offsets }]): Tensor => {
    const name = ggufName(source);
    const read = () => readRange(weights, dataStart + data_offsets[0], dataStart + data_offsets[1]);
    if (shape.length === 1) return { name, shape, type: "f32", read: async () => toFloat32(await read()) };
    if (!/attn_[qk]\./.test(name)) return { name, shape, type: "bf16", read };
    return { name, shape, type: "bf16", read: async () => interleaveHeads(await read(), config) };
  });
}

function ggufName(source: string): string {
  const name = TENSOR_NAMES[source.split(".").at(-2) ?? ""];
  if (!name) throw new Error(`The tensor "${source}" is not part of SmolLM2.`);
  const layer = /\.layers\.(\d+)\./.exec(source)?.[1];
  return layer ? `blk.${layer}.${name}.weight` : `${name}.weight`;
}

/** Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbouring rows. */
function interleaveHeads(data: Buffer, config: Config): Buffer {
  const rowBytes = config.hidden_size * 2;
  const headRows = config.hidden_size / config.num_attention_heads;
  const rows = Array.from({ length: data.length / rowBytes }, (_, row) => {
    const inHead = row % headRows;
    const source = row - inHead + Math.floor(inHead / 2) + (inHead % 2) * (headRows / 2);
    return data.subarray(source * rowBytes, (source + 1) * rowBytes);
  });
  return Buffer.concat(rows);
}

/** A bfloat16 is the upper half of a float32. */
function toFloat32(data: Buffer): Buffer {
  const floats = Uint32Array.from({ length: data.length / 2 }, (_, index) => data.readUInt16LE(index * 2) << 16);
  return Buffer.from(floats.buffer);
}

async function readRange(file: FileHandle, start: number, end: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(end - start), { position: start });
  if (bytesRead < buffer.length) throw new Error(`model.safetensors ends at byte ${start + bytesRead}, before ${end}.`);
  return buffer;
}
