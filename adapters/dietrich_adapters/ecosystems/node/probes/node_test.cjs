// The reporter for `node --test`.
const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");

const { onlyStartsOthers } = require("./lines.cjs");
const report = require("./report.cjs").begin("node", onlyStartsOthers);

// Node counts a file that ran no test as a pass. That is true only of a script of bare assertions.
function isScript(file) {
  const text = fs.readFileSync(file, "utf8");
  return /\bassert\b/.test(text) && !text.includes("node:test");
}

module.exports = async function* (events) {
  const names = [];
  const printed = new Map();
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      const file = path.resolve(data.file);
      printed.set(file, ((printed.get(file) ?? "") + data.message).slice(-4000));
    }
    if (type === "test:start") names.splice(data.nesting, names.length, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const file = data.file?.startsWith("file:") ? fileURLToPath(data.file) : data.file;
    const error = data.details?.error;
    if (error?.failureType === "subtestsFailed" || (data.details?.type === "suite" && !error && !data.skip)) continue;
    if (data.nesting === 0 && file === path.resolve(data.name)) {
      if (error) report.add(file, [], isScript(file) ? "failed" : "error", printed.get(file) || error);
      else if (isScript(file)) report.add(file, [], "passed");
    } else {
      const status = "skip" in data || "todo" in data ? "skipped" : error ? "failed" : "passed";
      report.add(file, [...names.slice(0, data.nesting), data.name], status, status === "failed" && (error.cause ?? error));
    }
  }
  report.end();
};
