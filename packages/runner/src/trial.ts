import { join } from "node:path";
import { readTextFile } from "@rienda/project";
import type { Finding } from "@rienda/protocol";
import type { TrialResult } from "@rienda/records";
import { type LoadOptions, loadSource } from "./loading.ts";
import { fileSource } from "./sources.ts";

/** Beside the other tools, so that its imports resolve as they will, but hidden, so that nothing else loads it. */
const TRIAL_FILE = /^tools\/\.\w+\.(\w+)\.(ts|py)$/;

/** Loads a draft exactly as its tool would be loaded, and ends its runner without a call. */
export async function tryLoading(file: string, options: LoadOptions): Promise<TrialResult> {
  const { project, config, env } = options;
  const [, name, extension] = TRIAL_FILE.exec(file) ?? [];
  const source = name && readTextFile(join(project, file));
  if (!name || source === undefined) {
    const remedy = "Give the API and the tool workers the same project folder.";
    return {
      errors: [{ file: "tools", line: null, message: "The tool worker cannot see the draft.", remedy }],
      warnings: [],
    };
  }
  const { errors, warnings, runner } = await loadSource(
    fileSource(project, config, env, { name, file, source }),
    options,
  );
  runner?.retire();
  const named = (finding: Finding): Finding =>
    finding.file === file ? { ...finding, file: `tools/${name}.${extension}` } : finding;
  return { errors: errors.map(named), warnings: warnings.map(named) };
}
