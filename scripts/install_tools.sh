#!/usr/bin/env bash
# Installs the real programs that the tests drive into .tools, at pinned versions. Needs npm and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .tools
cat "$0" pyproject.toml | cmp -s - .tools/installed && exit

npm install --prefix .tools --no-audit --no-fund --no-package-lock --loglevel=error \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 jest@30.5.2 vitest@4.1.12 mocha@12.0.3 pnpm@12.30.1 husky@9

packages=(go-nocgo=1.26.3 postgresql=17 gitea=1.25.5 actionlint=1.7.12 nodejs=22)
command -v cargo >/dev/null || [ -x "$HOME/.cargo/bin/cargo" ] || packages+=(rust)
micromamba create -y -q -p "$PWD/.tools/conda" --override-channels -c conda-forge "${packages[@]}"

# pre-commit installs the hook from these, for the tests have no network.
.venv/bin/python -m pip wheel -q --disable-pip-version-check -w .tools/wheels . hatchling setuptools

cat "$0" pyproject.toml > .tools/installed
