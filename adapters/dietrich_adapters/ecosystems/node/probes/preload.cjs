// Every Node process of the test command loads this. If the process is a test runner, this adds Dietrich's reporter,
// and has the runner end after one run.
const fs = require("fs");
const Module = require("module");
const path = require("path");

const lines = require("./lines.cjs");

const reporter = (name) => path.join(__dirname, name);

// Returns the arguments without those that start watching, and with the further ones before any `--`.
function adjust(words, further) {
  const once = words.filter((word) => !/^--watch(All|-all)?(=true)?$/.test(word));
  const end = once.indexOf("--");
  once.splice(end < 0 ? once.length : end, 0, ...further.filter((word) => !once.includes(word)));
  return once;
}

function selecting(words, toPattern) {
  const files = require("./report.cjs").selectedFiles();
  if (!files) return [];
  return [...(words.includes("--passWithNoTests") ? [] : ["--passWithNoTests=true"]), ...files.map(toPattern)];
}

function forJest(words, jestFile) {
  const selection = selecting(words, (name) => name.replace(/[^\w/]/g, "."));
  lines.leaveToRunner();
  adjustJestSettings(words.some((word) => word.startsWith("--reporters")));
  const reporters = ["--reporters=default", `--reporters=${reporter("jest.cjs")}`];
  return adjust(words, [...selection, ...lines.jestOptions(words, jestFile), ...reporters]);
}

function forVitest(words) {
  lines.leaveToRunner();
  const command = /^(watch|dev)$/.test(words[0]) ? ["run", ...words.slice(1)] : words.filter((word) => word !== "-w");
  const reporters = ["--reporter=default", `--reporter=${reporter("vitest.mjs")}`];
  // Without `--run`, vitest watches if its settings say so, and up to version 2 even where there is no terminal.
  return adjust(command, ["--run", ...reporters, ...selecting(words, String)]);
}

function forMocha(words) {
  const once = words.filter((word) => word !== "-w");
  return adjust(once, [`--reporter=${reporter("mocha.cjs")}`]);
}

// A failing package must not keep the others from being tested. But with `--no-bail`, a call for a single package
// exits with 0 whatever its script does, so only a recursive call gets that.
function forPnpm(words) {
  delete process.env.pnpm_config_bail;
  const isRecursive = /^(run )?(-r|--recursive|-F|--filter)\b/.test(words.join(" "));
  return isRecursive && (words.includes("run") || words.includes("test")) ? ["--no-bail", ...words] : words;
}

// Replaces one function of a module for all that require it. `wrap` gets that function and the module's file.
function wrapExport(name, key, wrap) {
  const load = Module._load;
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (request !== name || typeof loaded[key] !== "function") return loaded;
    const value = wrap(loaded[key], Module._resolveFilename(request, ...rest));
    return Object.create(loaded, { [key]: { value, enumerable: true } });
  };
}

// jest must not stop at a failure, which may be an old one. And `--reporters` replaces those of the project's
// settings, one of which may be what fails the run. So Dietrich's is added to those, unless the script replaces them.
function adjustJestSettings(scriptNamesReporters) {
  const adjusted = ({ globalConfig, ...rest }) => {
    const own = scriptNamesReporters ? [] : [[reporter("jest.cjs"), {}]];
    const reporters = [...(globalConfig.reporters || [["default", {}]]), ...own];
    return { ...rest, globalConfig: Object.freeze({ ...globalConfig, reporters, bail: 0 }) };
  };
  wrapExport("jest-config", "readConfigs", (read) => (given, ...others) => {
    const { reporters, ...withoutReporters } = given;
    const configs = read(scriptNamesReporters ? given : withoutReporters, ...others);
    return configs.then ? configs.then(adjusted) : adjusted(configs);
  });
}

// Scripts such as that of Create React App start jest through its module.
function adjustJestModule() {
  wrapExport("jest", "run", (run, jestFile) => (words, ...others) => {
    return run(forJest(words || process.argv.slice(2), jestFile), ...others);
  });
}

const RUNNERS = [
  [/\/jest(-cli)?\/bin\/jest\.js$/, forJest],
  [/\/vitest\/vitest\.mjs$/, forVitest],
  [/\/mocha\/bin\/_?mocha(\.[cm]?js)?$/, forMocha],
  [/\/pnpm(\.[cm]?js)?$/, forPnpm],
];

const WORKER = /\/node_modules\/(jest-worker|tinypool|vitest\/dist\/workers)\//;
// These only read the project's code, and take half as long again while V8 counts their own lines.
const CHECKER = /\/node_modules\/(typescript|tsd|type-coverage|eslint|xo|prettier)\//;

const script = process.argv[1];
lines.noteStart();
const file = script && fs.existsSync(script) ? fs.realpathSync(script) : script;
if (WORKER.test(script) || CHECKER.test(file)) lines.leaveToRunner();
if (process.env.DIETRICH_REPORTS && script) {
  const [, forRunner] = RUNNERS.find(([pattern]) => pattern.test(file)) || [];
  if (forRunner) process.argv.splice(2, Infinity, ...forRunner(process.argv.slice(2), file));
  else adjustJestModule();
}
