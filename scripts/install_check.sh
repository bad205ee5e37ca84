#!/usr/bin/env bash
# Installs Dietrich outside the checkout in three ways at once, and runs the demo with each: from a wheel, from the
# last commit, and from the wheel with the lowest declared version of each dependency.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python=$root/.venv/bin/python
pip() { "$python" -m pip --disable-pip-version-check -q "$@"; }
uv_install() { "$root/.venv/bin/uv" pip install -q --python venv/bin/python "$@"; }

from_wheel() { pip --python venv/bin/python install --no-compile "$work"/dietrich-*.whl; }
from_commit() { pip --python venv/bin/python install --no-compile "git+file://$root"; }
lowest() {
  # To uv, the dependencies of a wheel are not direct ones, so it reads them from pyproject.toml.
  uv_install --resolution lowest-direct -r "$root/pyproject.toml" --extra acp --extra mcp
  uv_install --no-deps "$work"/dietrich-*.whl
  venv/bin/python "$root/scripts/check_minimums.py"
}

check() {
  mkdir -p "$work/$1/home"
  cd "$work/$1"
  "$python" -m venv --without-pip venv
  "$1"
  env -i HOME="$PWD/home" TMPDIR="$PWD" LANG=C.UTF-8 PATH="$PWD/venv/bin:$(dirname "$(command -v git)"):/bin" \
    git dietrich demo 2>log | grep GREEN || { cat log; exit 1; }
}

pip wheel --no-deps -w "$work" .
ways=(from_wheel from_commit lowest) pids=() status=0
for way in "${ways[@]}"; do
  check "$way" & pids+=($!)
done
for number in "${!ways[@]}"; do
  wait "${pids[number]}" || { echo "The check ${ways[number]} failed." >&2; status=1; }
done
exit "$status"
