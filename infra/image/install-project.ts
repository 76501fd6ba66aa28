// Copies a project into the image without its secrets, and installs its npm and pip dependencies.
import { spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, relative } from "node:path";
import { forImage, ProjectError } from "./dependencies.ts";

const SECRET =
  /^(\.env(\..*|rc)?|.*\.env|secrets|\.(npmrc|yarnrc(\.yml)?|pypirc|netrc|pgpass|git-credentials|ssh|aws))$/;
const LOCAL = /^(\.rienda|\.git|\.venv|node_modules|__pycache__)$/;

const KEY_STORE_OR_DUMP = /\.(p12|pfx|jks|keystore|dump|rdb|aof)(\.gz)?$/i;
const SOURCE = /\.([cm]?[jt]s|py|md|ya?ml)$/;
/** With its first characters, since source code often names the header alone. */
const PRIVATE_KEY =
  /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn])*([A-Za-z0-9+/]{40}|Proc-Type|Version:|Comment:)/;
const LARGEST_KEY_FILE = 64 * 1024;

const [source = "", project = "", rienda = ""] = process.argv.slice(2);
/** The installers' caches and logs go here, and not into the image. */
const scratch = mkdtempSync(join(tmpdir(), "install-"));

function run(command: string, ...args: string[]): void {
  const env = { ...process.env, HOME: scratch, TMPDIR: scratch };
  if (spawnSync(command, args, { stdio: "inherit", env }).status !== 0)
    throw new ProjectError(`\`${[command, ...args].join(" ")}\` failed in the project. Its own error is above.`);
}

function readJson<Value>(file: string): Value | undefined {
  try {
    return existsSync(file) ? JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, "")) : undefined;
  } catch (error) {
    throw new ProjectError(`The project's ${file} cannot be read: ${error}`);
  }
}

/** Whoever can pull the image can read all of it, so a key or a backup stays out whatever it is called. */
function isWanted(path: string): boolean {
  if ([SECRET, LOCAL].some((names) => names.test(basename(path)))) return false;
  const file = lstatSync(path);
  const mayBeKey = file.isFile() && file.size < LARGEST_KEY_FILE;
  const isPrivate = KEY_STORE_OR_DUMP.test(path) || (mayBeKey && PRIVATE_KEY.test(readFileSync(path, "latin1")));
  if (isPrivate && SOURCE.test(path))
    throw new ProjectError(
      `${relative(source, path)} holds a private key. Move the key to a variable, or to secrets/.`,
    );
  if (isPrivate)
    console.error(`rienda: ${relative(source, path)} holds a key or a backup, and is left out. Mount it instead.`);
  return !isPrivate;
}

function installPackages(): void {
  const lockFile = existsSync("npm-shrinkwrap.json") ? "npm-shrinkwrap.json" : "package-lock.json";
  const wanted = forImage(readJson("package.json") ?? {}, readJson(lockFile));
  if (wanted) {
    writeFileSync("package.json", JSON.stringify(wanted.manifest, null, 2));
    writeFileSync(lockFile, JSON.stringify(wanted.lock, null, 2));
    // The project's .npmrc may hold a private registry's token, so it is read where it is.
    run("npm", "ci", "--omit=dev", "--no-audit", "--no-fund", `--userconfig=${join(source, ".npmrc")}`);
  }
  mkdirSync("node_modules", { recursive: true });
  symlinkSync(rienda, "node_modules/rienda");
}

function installRequirements(): void {
  if (!existsSync("requirements.txt")) return;
  run("python3", "-m", "venv", ".venv");
  run(".venv/bin/pip", "install", "--requirement", "requirements.txt");
}

try {
  cpSync(source, project, { recursive: true, verbatimSymlinks: true, filter: isWanted });
  process.chdir(project);
  installPackages();
  installRequirements();
  // The services' user must be able to read files that only their author could, and to change none.
  run("chmod", "-R", "a+rX,go-w", ".");
} catch (error) {
  if (!(error instanceof ProjectError)) throw error;
  console.error(`rienda: ${error.message}`);
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
