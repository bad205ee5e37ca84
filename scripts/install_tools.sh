#!/usr/bin/env bash
# Installs the real programs that the tests drive into .tools, at pinned versions. Needs npm.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .tools
cmp -s "$0" .tools/installed && exit

npm install --prefix .tools --no-audit --no-fund --no-package-lock --loglevel=error \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3

cp "$0" .tools/installed
