// Every Node process of the test command loads this. If the process is a test runner, this adds Dietrich's reporter.
const fs = require("fs");
const path = require("path");

function addReporter(script) {
  const files = require("./report.cjs").selectedFiles();
  const reporter = (name) => path.join(__dirname, name);
  const append = (...words) => {
    const end = process.argv.indexOf("--");
    process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
  };
  const selecting = (patterns) => [...(process.argv.includes("--passWithNoTests") ? [] : ["--passWithNoTests=true"]), ...patterns];

  if (/\/jest(-cli)?\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/.test(script)) {
    if (files) append(...selecting(files.map((file) => file.replace(/[^\w/]/g, "."))));
    append("--reporters=default", `--reporters=${reporter("jest.cjs")}`);
  } else if (/\/vitest\/vitest\.mjs$/.test(script)) {
    append("--reporter=default", `--reporter=${reporter("vitest.mjs")}`, ...(files ? selecting(files) : []));
  } else if (/\/mocha\/bin\/_?mocha(\.[cm]?js)?$/.test(script)) {
    append("--reporter", reporter("mocha.cjs"));
  }
}

const script = process.argv[1];
if (process.env.DIETRICH_REPORTS && script && fs.existsSync(script)) addReporter(fs.realpathSync(script));
