// The mocha reporter. Mocha accepts only one reporter, so this one also prints the failures.
const report = require("./report.cjs").begin("mocha");

// An old failure must not hide the tests after it. Up to version 5, mocha refuses `--no-bail`.
function neverBail(suite) {
  suite.bail(false);
  suite.suites.forEach(neverBail);
}

// `titlePath` came with version 4.
function titles(test) {
  if (test.titlePath) return test.titlePath();
  return test.parent ? [...titles(test.parent), test.title] : [];
}

module.exports = function (runner, options = {}) {
  options.bail = false; // The workers of `--parallel` get these options.
  neverBail(runner.suite);
  const counts = { passed: 0, skipped: 0, failed: 0, error: 0 }; // Up to version 5, only mocha's own reporters count.
  const add = (test, status, error) => {
    counts[status] += 1;
    report.add(test.file, titles(test), status, error);
  };
  runner.on("pass", (test) => add(test, "passed"));
  runner.on("pending", (test) => add(test, "skipped"));
  runner.on("fail", (test, error) => {
    add(test, test.type === "hook" ? "error" : "failed", error);
    console.log(`FAILED ${test.fullTitle()}\n${error.stack || error}\n`);
  });
  runner.once("end", () => {
    report.end();
    console.log(`${counts.passed} passing, ${counts.failed + counts.error} failing`);
  });
};
