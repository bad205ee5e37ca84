if ! command -v << agent.name >>; then
  command -v npm || apk add npm || { apt-get update -qq && apt-get install -y -qq npm; }
  npm install --global --prefix "$RUNNER_TEMP/agent" --allow-scripts=<< agent.package >> << agent.package >>
fi
<% if agent.name == "claude" %>
if command -v apk; then  # The ripgrep that comes with Claude Code does not run on Alpine.
  apk add libgcc libstdc++ ripgrep
  << "export USE_BUILTIN_RIPGREP=0" if forge == "gitlab" else 'echo USE_BUILTIN_RIPGREP=0 >> "$GITHUB_ENV"' >>
fi
<% endif %>
