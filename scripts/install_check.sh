#!/usr/bin/env bash
# Installs Dietrich outside the checkout, from a wheel and from the last commit, and runs the demo with each.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
pip() { "$root/.venv/bin/python" -m pip --disable-pip-version-check -q "$@"; }

pip wheel --no-deps -w "$work" .
cd "$work"
for source in "$work"/dietrich-*.whl "git+file://$root"; do
  rm -rf venv home && mkdir home
  "$root/.venv/bin/python" -m venv --without-pip venv
  pip --python venv/bin/python install "$source"
  env -i HOME="$work/home" TMPDIR="$work" LANG=C.UTF-8 PATH="$work/venv/bin:$(dirname "$(command -v git)"):/bin" \
    git dietrich demo 2>log | grep GREEN || { cat log; exit 1; }
done
