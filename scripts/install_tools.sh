#!/usr/bin/env bash
# Installs the real programs that the tests drive. Most go into .tools, at pinned versions, which needs micromamba.
# sshd, the compilers and the runners of C, Ruby, PHP, Perl, shell and Java come from Debian, which needs root.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .tools

debian=(
  g++ make cmake meson ninja-build autoconf automake bats git-lfs ripgrep libfuse2 bubblewrap socat openssh-server jq
  ruby rake ruby-bundler ruby-minitest ruby-test-unit ruby-rspec phpunit composer perl libmodule-build-perl
  default-jdk-headless maven junit4 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java
)
install_from_debian() {
  local present
  present=$(dpkg-query -W -f '${db:Status-Status}\n' "${debian[@]}" 2>/dev/null | grep -cx installed || true)
  [ "$present" = "${#debian[@]}" ] && return
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "Some slow tests also need these Debian packages, or their like: ${debian[*]}" >&2
    return
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${debian[@]}" >/dev/null
}
install_from_debian & from_debian=$!
if cat "$0" pyproject.toml | cmp -s - .tools/installed; then
  wait "$from_debian"
  exit
fi

packages=(go-nocgo=1.26.3 postgresql=17 gitea=1.25.5 actionlint=1.7.12 nodejs=22 python=3.11)
command -v cargo >/dev/null || [ -x "$HOME/.cargo/bin/cargo" ] || packages+=(rust)
micromamba create -y -q -p "$PWD/.tools/conda" --override-channels -c conda-forge "${packages[@]}"
# From 3.12 on, Python's lines are recorded in another way.
micromamba create -y -q -p "$PWD/.tools/python3.13" --override-channels -c conda-forge python=3.13
# Debian's git has neither hooks in its settings nor reftable.
micromamba create -y -q -p "$PWD/.tools/git" --override-channels -c conda-forge git=2.56.0
# Debian's Gradle is years old. This one runs on Debian's Java.
micromamba create -y -q -p "$PWD/.tools/gradle" --override-channels -c conda-forge --no-deps gradle=9.3.1
micromamba create -y -q -p "$PWD/.tools/just" --override-channels -c conda-forge just=1.48.1

PATH=$PWD/.tools/conda/bin:$PATH npm install --prefix .tools --no-audit --no-fund --no-package-lock --loglevel=error \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 \
  @qwen-code/qwen-code@0.24.4 @github/copilot@1.0.102 jest@30.5.2 vitest@4.1.12 mocha@12.0.3 pnpm@12.30.1 husky@9 \
  lint-staged@17.7.1 @commitlint/cli@21.3.0 @commitlint/config-conventional@21.3.0 eslint@10.17.0 typescript@5.9.3 \
  tsx@4.23.16 @vitest/coverage-v8@4.1.12
# Without CI, lefthook would install its hooks and a lefthook.yml into this repository.
CI=true PATH=$PWD/.tools/conda/bin:$PATH npm install --prefix .tools --no-audit --no-fund --no-package-lock \
  --loglevel=error lefthook@2.3.3

# pnpm 10 is another program than pnpm 12, and reads other variables.
PATH=$PWD/.tools/conda/bin:$PATH npm install --prefix .tools/pnpm10 --no-audit --no-fund --no-package-lock \
  --loglevel=error pnpm@10.34.10
ln -sf pnpm .tools/pnpm10/node_modules/.bin/pnpm10

PATH=$PWD/.tools/conda/bin:$PATH npm install --prefix .tools/bun --no-audit --no-fund --no-package-lock \
  --loglevel=error bun@1.5.0

# Old projects have a mocha that gives its reporters much less.
PATH=$PWD/.tools/conda/bin:$PATH npm install --prefix .tools/mocha3 --no-audit --no-fund --no-package-lock \
  --loglevel=error mocha@3.5.3
ln -sf mocha .tools/mocha3/node_modules/.bin/mocha3

# These two run the workflows that `init --ci` writes. gitlab-ci-local needs rsync.
micromamba create -y -q -p "$PWD/.tools/act" --override-channels -c conda-forge act=0.2.87 rsync=3.4.4
PATH=$PWD/.tools/conda/bin:$PATH npm install --prefix .tools/gitlab-ci-local --no-audit --no-fund --no-package-lock \
  --loglevel=error gitlab-ci-local@4.75.1
.venv/bin/python -m pip wheel -q --disable-pip-version-check -w .tools/project-wheels pytest==9.0.2 six==1.17.0

# Each in an environment of its own, and on a Python that Aider runs on.
python_agent() {
  .tools/conda/bin/python -m venv ".tools/$1"
  ".tools/$1/bin/pip" install -q --disable-pip-version-check "$2"
}
python_agent aider aider-chat==0.86.2 & aider=$!
python_agent hermes hermes-agent==0.19.0
python_agent coverage pytest-cov==7.1.0
wait "$aider"

# pre-commit installs the hook from these, for the tests have no network.
.venv/bin/python -m pip wheel -q --disable-pip-version-check -w .tools/wheels . hatchling setuptools

wait "$from_debian"
cat "$0" pyproject.toml > .tools/installed
