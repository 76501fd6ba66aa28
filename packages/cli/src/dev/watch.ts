import { basename, relative, sep } from "node:path";
import { watch } from "chokidar";

const SOURCE = /\.(ts|mts|js|mjs|cjs|py|md|yaml)$/;
const SETTLE_MS = 80;

/** Calls back with the project's edited files, once a burst of writes has ended. Data that tools write is left alone. */
export async function watchProject(project: string, onEdit: (files: string[]) => void): Promise<AsyncDisposable> {
  const edited = new Set<string>();
  let timer: NodeJS.Timeout | undefined;
  const watcher = watch(project, {
    ignoreInitial: true,
    depth: 4,
    ignored(path, stats) {
      const name = relative(project, path);
      if (name === "" || name === ".env") return false;
      const isForeign = name
        .split(sep)
        .some((part) => part.startsWith(".") || ["node_modules", "venv", "__pycache__"].includes(part));
      return isForeign || (stats?.isFile() === true && !SOURCE.test(basename(path)));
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
