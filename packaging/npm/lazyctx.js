#!/usr/bin/env node
// Starts the binary that npm has installed for this system, as an optional dependency.
"use strict";

const { spawn } = require("node:child_process");

/** @returns {string} */
function findBinary() {
  // Windows on Arm runs x64 programs.
  const system = process.platform === "win32" ? "win32-x64" : `${process.platform}-${process.arch}`;
  try {
    return require.resolve(`@lazyctx/${system}/lazyctx${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    fail(`@lazyctx/${system} is not installed. Install again without --omit=optional, or build lazyctx with cargo.`);
  }
}

/**
 * @param {string} cause
 * @returns {never}
 */
function fail(cause) {
  console.error(`lazyctx: ${cause}`);
  process.exit(2);
}

const binary = findBinary();
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`${binary} cannot be started: ${error.message}. Install it again.`));

/** @type {NodeJS.Signals[]} */
const signals = ["SIGHUP", "SIGINT", "SIGTERM"];
for (const signal of signals) {
  process.on(signal, () => {
    // A terminal gives Ctrl-C to the child itself, and on Windows `kill` would leave it no time to finish.
    const hasHeard = process.platform === "win32" || (signal === "SIGINT" && require("node:tty").isatty(0));
    if (!hasHeard) child.kill(signal);
  });
}

child.on("exit", (code, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exit(code ?? 1);
});
