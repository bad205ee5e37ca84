// The vitest reporter.
import lines from "./lines.cjs";
import reports from "./report.cjs";

let configs = [];

// Up to version 3, each pool has settings of its own. The pools that run files in a `vm` share their workers.
function isolates({ isolate, pool, poolOptions, browser, threads, singleThread }) {
  const own = poolOptions?.[pool] ?? {};
  const sharesWorker = own.singleThread || own.singleFork || singleThread || threads === false || /^vm/.test(pool);
  return !sharesWorker && !browser?.enabled && isolate !== false && own.isolate !== false;
}

const report = reports.begin("vitest", () => configs.every(isolates));

function add(task, file, names) {
  const { state, errors = [] } = task.result ?? {};
  if (task.tasks) {
    if (errors.length) report.add(file, names, "error", errors[0]);
    for (const child of task.tasks) add(child, file, [...names, child.name]);
  } else {
    const status = state === "fail" ? "failed" : state === "pass" && !task.fails ? "passed" : "skipped";
    report.add(file, names, status, status === "failed" && errors[0]);
  }
}

const BUILT_IN = /^(default|agent|minimal|basic|verbose|dot|tree|json|junit|html|blob|tap(-flat)?|hanging-process|github-actions)$/;

// `--reporter` has replaced those of the project's settings, and one of its own may be what fails the run.
async function keepReporters(vitest) {
  const given = process.argv.filter((word) => word.startsWith("--reporter"));
  if (given.length > 2) return; // The script replaces them too.
  for (const entry of [(vitest.vite ?? vitest.server).config.test?.reporters ?? []].flat()) {
    let [kept, options = {}] = [entry].flat();
    if (typeof kept === "string") {
      if (BUILT_IN.test(kept)) continue;
      const module = await (vitest.import ? vitest.import(kept) : vitest.runner.executeId(kept));
      kept = new module.default(options);
    }
    vitest.reporters.push(kept);
    await kept.onInit?.(vitest);
  }
}

export default class {
  async onInit(vitest) {
    await keepReporters(vitest);
    configs = [vitest, ...(vitest.projects ?? [])].map(({ config }) => config);
    for (const config of configs) config.bail = 0; // An old failure must not hide the tests after it.
    return lines.switchOnInVitest(vitest);
  }

  onCoverage(coverage) {
    lines.save(coverage);
  }

  // Vitest calls this up to version 3.
  onFinished(files = [], _errors = [], coverage = null) {
    lines.save(coverage);
    for (const file of files) add(file, file.filepath, []);
    report.end();
  }

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }
}
