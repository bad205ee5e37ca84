// The mocha reporter. Mocha accepts only one reporter, so this one also prints the failures.
const report = require("./report.cjs").begin("mocha");

module.exports = function (runner) {
  runner.on("pass", (test) => report.add(test.file, test.titlePath(), "passed"));
  runner.on("pending", (test) => report.add(test.file, test.titlePath(), "skipped"));
  runner.on("fail", (test, error) => {
    report.add(test.file, test.titlePath(), test.type === "hook" ? "error" : "failed", error);
    console.log(`FAILED ${test.fullTitle()}\n${error.stack || error}\n`);
  });
  runner.once("end", () => {
    report.end();
    console.log(`${runner.stats.passes} passing, ${runner.stats.failures} failing`);
  });
};
