# Dietrich gets an environment of his own, on Python 3.11 or newer. The project's Python and PATH stay as they are.
: "${DIETRICH_SOURCE:?Set this CI variable, or its default in the job, to where pip finds Dietrich, such as git+https://HOST/OWNER/dietrich}"
find_python() {
  for python in python3 /usr/bin/python3 python3.14 python3.13 python3.12 python3.11; do
    "$python" -I -c "import ensurepip, sys; sys.exit(sys.version_info < (3, $1))" 2>/dev/null && return
  done
  return 1
}
if ! find_python 8 || ! command -v git >/dev/null; then
  if command -v apk; then apk add git python3; else apt-get update -qq && apt-get install -y -qq git python3-venv; fi
fi
if find_python 11; then
  "$python" -I -m venv "$RUNNER_TEMP/dietrich"
else
  find_python 8
  "$python" -I -m venv "$RUNNER_TEMP/uv"
  "$RUNNER_TEMP/uv/bin/python" -I -m pip install -q uv
  "$RUNNER_TEMP/uv/bin/uv" venv -q --no-project --no-config --seed --python '>=3.11' "$RUNNER_TEMP/dietrich"
fi
"$RUNNER_TEMP/dietrich/bin/python" -I -m pip install -q --disable-pip-version-check "$DIETRICH_SOURCE"
