// The vitest reporter.
import lines from "./lines.cjs";
import reports from "./report.cjs";

const report = reports.begin("vitest");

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
