// Writes GGUF version 3, the model format of llama.cpp: a header of settings and tensor shapes, then the tensors.

export type Setting =
  { u32: number } | { f32: number } | { bool: boolean } | { text: string } | { texts: string[] } | { i32s: number[] };

export type Tensor = {
  name: string;
  /** Outermost dimension first, as in safetensors. */
  shape: number[];
  type: keyof typeof TENSOR_TYPES;
  read(): Promise<Buffer>;
};

const VALUE_TYPES = { u32: 4, i32: 5, f32: 6, bool: 7, text: 8, array: 9 };
const TENSOR_TYPES = { f32: { id: 0, bytes: 4 }, bf16: { id: 30, bytes: 2 } };
const ALIGNMENT = 32;

/** Yields the file piece by piece, so that only one tensor is in memory at a time. */
export async function* encodeGguf(settings: Record<string, Setting>, tensors: Tensor[]): AsyncGenerator<Buffer> {
  const entries = Object.entries(settings);
  const header = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(entries.length)];
  for (const [key, setting] of entries) header.push(text(key), Buffer.concat(encodeSetting(setting)));
  let offset = 0;
  for (const { name, shape, type } of tensors) {
    const { id, bytes } = TENSOR_TYPES[type];
    header.push(text(name), u32(shape.length), ...shape.toReversed().map(u64), u32(id), u64(offset));
    offset += aligned(shape.reduce((size, length) => size * length, bytes));
  }
  yield padded(Buffer.concat(header));
  for (const tensor of tensors) yield padded(await tensor.read());
}

function encodeSetting(setting: Setting): Buffer[] {
  if ("u32" in setting) return [u32(VALUE_TYPES.u32), u32(setting.u32)];
  if ("f32" in setting) return [u32(VALUE_TYPES.f32), Buffer.from(Float32Array.of(setting.f32).buffer)];
  if ("bool" in setting) return [u32(VALUE_TYPES.bool), Buffer.of(Number(setting.bool))];
  if ("text" in setting) return [u32(VALUE_TYPES.text), text(setting.text)];
  if ("texts" in setting) return array(VALUE_TYPES.text, setting.texts.map(text));
  return array(VALUE_TYPES.i32, setting.i32s.map(u32));
}

const u32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const text = (value: string) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const array = (type: number, items: Buffer[]) => [u32(VALUE_TYPES.array), u32(type), u64(items.length), ...items];
const aligned = (size: number) => Math.ceil(size / ALIGNMENT) * ALIGNMENT;
const padded = (data: Buffer) => Buffer.concat([data], aligned(data.length));
