// Writes a report from inside a Node test runner. The format is described in ../../reports/results.py.
const crypto = require("crypto");
const fs = require("fs");
const path = require("path");

const folder = process.env.DIETRICH_REPORTS;
const root = process.env.DIETRICH_CHECKOUT;
const failureMark = process.env.DIETRICH_FAILURE_MARK;

const selectionFile = folder && path.join(folder, "selection.json");
const selection = folder && fs.existsSync(selectionFile) ? JSON.parse(fs.readFileSync(selectionFile, "utf8")) : null;

// Returns the absolute paths of the files to run, or null to run all.
exports.selectedFiles = () => {
  if (!selection) return null;
  const names = [...new Set([...selection.files, ...Object.values(selection.ids)])];
  return names.includes("") ? null : names.map((name) => path.resolve(root, name));
};

function failOnPurpose(code) {
  if (code || process.exitCode) return;
  fs.writeFileSync(path.join(folder, "failed-on-purpose"), "");
  process.exitCode = 1;
}

// A task runner then goes on with its later commands. No later listener may set the exit code again.
function passOnPurpose() {
  fs.writeFileSync(path.join(root, failureMark), "");
  process.exit(0);
}

// The diff of the values, where the runner has made one, and the frames outside Node and the packages.
function trace(error) {
  const stack = String(typeof error === "string" ? error : error.stack);
  const frames = stack.split("\n").filter((line) => /^\s+at .*:\d+/.test(line) && !/node_modules|node:/.test(line));
  const diff = typeof error.diff === "string" ? [error.diff.slice(0, 1500)] : [];
  return [...diff, ...frames.slice(0, 10)].join("\n").replace(/\x1b\[[\d;]*m/g, "");
}

// Only the outermost runner reports, because a runner that a test starts may be meant to fail.
// `isolates` tells whether the runner gives each file a process or a sandbox of its own.
exports.begin = (runner, isolates = () => false) => {
  if (!folder) return { add() {}, end() {} };
  delete process.env.DIETRICH_REPORTS;
  const { writeSync } = fs;
  const out = fs.openSync(path.join(folder, `${runner}-${crypto.randomBytes(6).toString("hex")}.jsonl`), "w");
  const write = (row) => writeSync(out, JSON.stringify(row) + "\n");
  const reported = new Set();
  let hasFailed = false;
  return {
    add(absolute, names, status, error) {
      reported.add(absolute);
      if (status === "failed" || status === "error") hasFailed = true;
      const file = absolute ? path.relative(root, absolute) : "";
      const text = error ? (typeof error === "string" ? error : `${error.name}: ${error.message}`) : "";
      const message = text.replace(/\x1b\[[\d;]*m/g, "").replace(/\n\s+at .*/g, "").trim().slice(0, 2000);
      const assertion = /^(AssertionError|(Error: )?(expect|assert))/.test(message);
      const id = [file, names.join(" > ")].filter(Boolean).join("::");
      write({ id, status, file, message, assertion, isolated: isolates(), trace: error ? trace(error) : "" });
    },
    end() {
      write({ end: true, loaded: [] });
      const isDone = exports.selectedFiles()?.every((file) => reported.has(file));
      if (isDone && selection.skips_later_steps) process.on("exit", failOnPurpose);
      if (hasFailed && failureMark) process.on("exit", passOnPurpose);
    },
  };
};
