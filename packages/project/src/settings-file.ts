import type { Finding } from "@rienda/protocol";

/** policy.yaml or rienda.yaml. A project needs neither, so an absent one looks like a choice even when it is an accident. */
export interface SettingsFile {
  file: string;
  presence: "written" | "empty" | "missing";
  setsAnything: boolean;
  /** What to write in the file to set nothing on purpose. */
  nothing: string;
}

/** A finding about a file that is empty or missing. `consequence` ends its sentence. */
export function absenceOf({ file, presence, nothing }: SettingsFile, consequence: string): Finding {
  return {
    file,
    line: null,
    message: `The file is ${presence}, ${consequence}.`,
    remedy: `Restore it, or write \`${nothing}\` in it to set nothing on purpose.`,
  };
}
