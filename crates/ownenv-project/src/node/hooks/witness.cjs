// The runtime witness for Node: names each file that the process reads through `fs`, loads as a module, or starts.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { resolve } = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");

const { existsSync, openSync, writeSync, closeSync } = fs;
const events = `${process.env.OWNENV_RUN}/events-${process.pid}`;
const seen = new Set();

function tell(kind, file) {
  try {
    if (typeof file !== "string" && !(file instanceof URL) && !Buffer.isBuffer(file)) return;
    const event = kind + resolve(file instanceof URL ? fileURLToPath(file) : String(file));
    if (seen.has(event) || !existsSync(file)) return;
    if (seen.size > 100000) seen.clear();
    seen.add(event);
    const descriptor = openSync(events, "a");
    writeSync(descriptor, `${event}\0`);
    closeSync(descriptor);
  } catch {
    // What is no path fails in the call itself, and a process may outlive the run.
  }
}

function wrap(owner, name, before) {
  const original = owner[name];
  if (original) owner[name] = new Proxy(original, { apply: (target, self, args) => (before(...args), Reflect.apply(target, self, args)) });
}

const onlyWrites = (flags) => (typeof flags === "number" ? (flags & 3) === 1 : typeof flags === "string" && /^[wa][xs]?$/.test(flags));
for (const owner of [fs, fs.promises]) {
  for (const name of ["readFile", "readFileSync", "createReadStream", "copyFile", "copyFileSync", "cp", "cpSync", "openAsBlob"]) {
    wrap(owner, name, (file) => tell("r", file));
  }
  for (const name of ["open", "openSync"]) wrap(owner, name, (file, flags) => onlyWrites(flags) || tell("r", file));
}
for (const name of ["spawn", "spawnSync", "execFile", "execFileSync"]) {
  wrap(require("node:child_process"), name, (file) => String(file).includes("/") && tell("p", file));
}
wrap(Module.prototype, "load", (file) => tell("r", file));
Module.syncBuiltinESMExports();
tell("p", process.argv[1]);

// `import` does not go through any of those in every version. Older ones run their hooks on a thread, where this
// file is preloaded too.
exports.load = (url, context, next) => {
  if (url.startsWith("file:")) tell("r", new URL(url));
  return next(url, context);
};
if (Module.registerHooks) Module.registerHooks({ resolve: (...args) => noted(args[2](args[0], args[1])) });
else if (require("node:worker_threads").isMainThread) Module.register?.(pathToFileURL(__filename));

function noted(resolution) {
  if (resolution.url.startsWith("file:")) tell("r", new URL(resolution.url));
  return resolution;
}
