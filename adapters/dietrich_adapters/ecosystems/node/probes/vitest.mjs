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

export default class {
  onInit(vitest) {
    configs = [vitest, ...(vitest.projects ?? [])].map(({ config }) => config);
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
