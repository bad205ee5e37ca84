if ! command -v << agent.name >>; then
  command -v npm || apk add npm || { apt-get update -qq && apt-get install -y -qq npm; }
  npm install --global --prefix "$RUNNER_TEMP/agent" << agent.package >>
fi
