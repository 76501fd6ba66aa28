import { relative, sep } from "node:path";
import { CODE_FILE, isForeign, SOURCE_DEPTH } from "@rienda/project/sources";
import { watch } from "chokidar";

const SETTLE_MS = 80;

/** Calls back with the project's edited files, once a burst of writes has ended. Data that tools write is left alone. */
export async function watchProject(project: string, onEdit: (files: string[]) => void): Promise<AsyncDisposable> {
  const edited = new Set<string>();
  let timer: NodeJS.Timeout | undefined;
  const watcher = watch(project, {
    ignoreInitial: true,
    depth: SOURCE_DEPTH,
    ignored(path, stats) {
      const name = relative(project, path);
      if (name === "" || name === ".env") return false;
      return (
        name.split(sep).some(isForeign) ||
        (stats?.isFile() === true && !CODE_FILE.test(name) && !/\.(md|yaml)$/.test(name))
      );
    },
  });
  watcher.on("error", () => {});
  watcher.on("all", (event, path) => {
    if (event.endsWith("Dir")) return;
    edited.add(relative(project, path));
    clearTimeout(timer);
    timer = setTimeout(() => {
      onEdit([...edited]);
      edited.clear();
    }, SETTLE_MS);
  });
  await new Promise<void>((resolve) => watcher.once("ready", resolve));
  return {
    [Symbol.asyncDispose]() {
      clearTimeout(timer);
      return watcher.close();
    },
  };
}
