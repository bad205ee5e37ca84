// Parses one file with Node and with the parsers among the project's packages. Nothing in the file is run.
// One parser that accepts it is enough. Each returns null for that, an error, or undefined if it cannot tell.
const { spawnSync } = require("child_process");
const fs = require("fs");
const modules = require("module");
const path = require("path");

const file = process.argv[2];
const source = fs.readFileSync(file, "utf8").replace(/^\uFEFF/, "");
const isTypeScript = /\.[cm]?tsx?$/.test(file);
const mayHaveJsx = !/\.[cm]?ts$/.test(file);
const own = modules.createRequire(path.resolve("index.js"));

function installed(name) {
  try {
    return own(name);
  } catch {
    return undefined;
  }
}

function hasAbove(names) {
  for (let folder = process.cwd(); folder.startsWith(process.env.CHECKOUT); folder = path.dirname(folder)) {
    if (fs.readdirSync(folder).some((name) => names.test(name))) return true;
  }
  return false;
}

const mayHaveFlow = !isTypeScript && (/@(no)?flow\b/.test(source) || hasAbove(/^\.flowconfig$/));
const mayBeExtended = mayHaveFlow || (!isTypeScript && hasAbove(/^(\.babelrc|babel\.config\.|\.swcrc)/));

function node() {
  if (isTypeScript) return undefined;
  const errors = [];
  for (const type of ["module", "commonjs"]) {
    const done = spawnSync(process.execPath, ["--check", `--input-type=${type}`], { input: source, encoding: "utf8" });
    if (done.status === 0) return null;
    const found = /^\[stdin\]:(\d+)$[^]*^SyntaxError: (.*)/m.exec(done.stderr);
    if (!found) return undefined;
    errors.push({ line: Number(found[1]), message: found[2] });
  }
  const error = errors[errors[1].line > errors[0].line ? 1 : 0];
  const needsCompiler = /^\s*(@\w|#(if|include))/m.test(source) || error.message.includes("'<'");
  return mayBeExtended || needsCompiler || file.endsWith(".jsx") ? undefined : error;
}

function typescript() {
  const ts = installed("typescript");
  if (!ts || mayBeExtended) return undefined;
  if (!ts.createSourceFile) return typescriptProgram();
  const parsed = ts.createSourceFile(file, source, ts.ScriptTarget.Latest);
  const [first] = parsed.parseDiagnostics;
  if (!first) return isTypeScript ? null : undefined; // In JavaScript it passes over much that Node refuses.
  const line = parsed.getLineAndCharacterOfPosition(first.start).line + 1;
  return { line, message: ts.flattenDiagnosticMessageText(first.messageText, " ") };
}

// From version 7 on, TypeScript's parser is a program and no library.
function typescriptProgram() {
  const tsc = path.join(path.dirname(own.resolve("typescript/package.json")), "bin/tsc");
  const flags = "--ignoreConfig --noEmit --noCheck --noResolve --allowJs --jsx preserve --pretty false".split(" ");
  const done = spawnSync(process.execPath, [tsc, ...flags, file], { encoding: "utf8" });
  const found = /\((\d+),\d+\): error TS1\d+: (.*)/.exec(done.stdout);
  return done.status === 0 ? null : found ? { line: found[1], message: found[2] } : undefined;
}

function babel() {
  const parser = installed("@babel/parser");
  if (!parser) return undefined;
  const types = isTypeScript ? ["typescript", { dts: /\.d\.[cm]?ts$/.test(file) }] : ["flow", { all: mayHaveFlow }];
  const plugins = [types, "decorators-legacy", ...(mayHaveJsx ? ["jsx"] : [])];
  try {
    parser.parse(source, { sourceType: "unambiguous", errorRecovery: true, plugins });
    return null;
  } catch (error) {
    // Flow has syntax that Babel does not know.
    if (!error.loc || error.missingPlugin || mayHaveFlow) return undefined;
    return { line: error.loc.line, message: error.message.replace(/ \(\d+:\d+\)$/, "") };
  }
}

function nodeWithTypes() {
  if (mayHaveJsx || !modules.stripTypeScriptTypes) return undefined;
  try {
    modules.stripTypeScriptTypes(source);
    return null;
  } catch (error) {
    if (error.code !== "ERR_INVALID_TYPESCRIPT_SYNTAX") return undefined;
    return { line: (/^.*:(\d+)$/m.exec(error.stack) || [0, 1])[1], message: error.message.split("\n")[0] };
  }
}

let error;
for (const parse of [node, typescript, babel, nodeWithTypes]) {
  const answer = parse();
  if (answer === null) process.exit(0);
  error = error || answer;
}
console.log(error ? `line ${error.line}: ${error.message}` : "No parser here can tell.");
process.exitCode = 1;
