// The jest reporter.
const lines = require("./lines.cjs");
const report = require("./report.cjs").begin("jest", () => true);

module.exports = class {
  onTestResult(_test, { testFilePath: file, testResults, testExecError, failureMessage }) {
    if (testExecError) report.add(file, [], "error", failureMessage || testExecError);
    for (const { ancestorTitles, title, status, failureMessages } of testResults) {
      const known = status === "passed" || status === "failed";
      report.add(file, [...ancestorTitles, title], known ? status : "skipped", failureMessages[0]);
    }
  }

  onRunComplete(_contexts, results) {
    // jest's own reporter adds the coverage later.
    process.on("exit", () => lines.save(results.coverageMap));
    report.end();
  }
};
