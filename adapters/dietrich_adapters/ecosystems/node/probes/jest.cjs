// The jest reporter.
const report = require("./report.cjs").begin("jest");

module.exports = class {
  onTestResult(_test, { testFilePath: file, testResults, testExecError, failureMessage }) {
    if (testExecError) report.add(file, [], "error", failureMessage || testExecError);
    for (const { ancestorTitles, title, status, failureMessages } of testResults) {
      const known = status === "passed" || status === "failed";
      report.add(file, [...ancestorTitles, title], known ? status : "skipped", failureMessages[0]);
    }
  }

  onRunComplete() {
    report.end();
  }
};
