// Helps to record which lines run. The files that it writes are described in ../executed.py.
// V8 records most processes by itself. jest and vitest rewrite the source, so their own coverage is used.
const fs = require("fs");
const path = require("path");

const folder = process.env.DIETRICH_LINES;
const request = folder && path.join(folder, "node.request");
const files = request && fs.existsSync(request) ? JSON.parse(fs.readFileSync(request, "utf8")) : null;
const { writeFileSync } = fs;

function write(name, value = "") {
  try {
    writeFileSync(path.join(folder, name), value);
  } catch {
    // A test has started this process with fewer rights.
  }
}

const globsFrom = (root) => files.map((file) => path.relative(root, file).replace(/[^\w/.-]/g, "?"));

// Tells whether this is a `node --test` that starts a process for each file. A settings file may switch that off too.
exports.onlyStartsOthers = () => {
  const options = [...process.execArgv, ...(process.env.NODE_OPTIONS || "").split(" ")];
  return options.includes("--test") && !options.some((word) => /(^|=)none$|^--[\w-]*config-file/.test(word));
};

// Such a process writes no report.
exports.noteStart = () => {
  if (files && !exports.onlyStartsOthers()) write(`node-started-${process.pid}`);
};

// Counting would keep every module of every test file in memory. v8.stopCoverage() would print an error at exit.
exports.leaveToRunner = () => {
  if (!files || !process.features.inspector || !require("worker_threads").isMainThread) return;
  write(`node-ignored-${process.pid}`);
  if (process.env.NODE_V8_COVERAGE !== path.join(folder, "v8")) return;
  const session = new (require("inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.stopPreciseCoverage");
  session.disconnect();
};

exports.save = (coverageMap) => {
  if (!files || !coverageMap) return;
  const all = coverageMap.toJSON ? coverageMap.toJSON() : coverageMap;
  write(`node-istanbul-${process.pid}`, JSON.stringify(files.map((file) => all[file] ?? null)));
};

// Returns the options that switch coverage on, unless the project has it on already with its own thresholds.
// `file` is in jest's bin/ or build/. A script that starts jest cannot be asked, because it may not pass its arguments on.
exports.jestOptions = (words, file) => {
  if (!files || words.some((word) => /^--(no-)?(coverage|collect-?coverage)(=|$)/i.test(word))) return [];
  const env = { ...process.env, NODE_V8_COVERAGE: "", DIETRICH_LINES: "", DIETRICH_REPORTS: "" };
  try {
    const program = path.join(path.dirname(file), "../bin/jest.js");
    const argv = [...process.execArgv, program, "--showConfig", ...words];
    const shown = require("child_process").execFileSync(process.execPath, argv, { env, stdio: "pipe" }).toString();
    const { globalConfig, configs } = JSON.parse(shown.slice(shown.indexOf("{\n")));
    if (globalConfig.collectCoverage) return [];
    const globs = new Set([globalConfig, ...configs].flatMap(({ rootDir }) => globsFrom(rootDir)));
    const options = ["--coverage=true", "--coverageReporters=none", "--coverageThreshold={}"];
    return [...options, ...[...globs].map((glob) => `--collectCoverageFrom=${glob}`)];
  } catch {
    return []; // The real run shows what is wrong with the settings.
  }
};

// This needs vitest 4, and the project must have the package that measures.
exports.switchOnInVitest = async (vitest) => {
  const { coverage, root } = vitest.config;
  if (!files || coverage.enabled || !vitest.enableCoverage) return;
  try {
    require.resolve(`@vitest/coverage-${coverage.provider}`, { paths: [root] });
  } catch {
    return;
  }
  const reportsDirectory = path.join(folder, `vitest-${process.pid}`);
  Object.assign(coverage, { include: globsFrom(root), reporter: [], thresholds: undefined, reportsDirectory });
  await vitest.enableCoverage();
};
