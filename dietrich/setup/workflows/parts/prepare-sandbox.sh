# Dietrich, Claude Code and Codex confine commands with bubblewrap. If it is missing or cannot start, Dietrich says so.
if ! command -v bwrap || ! command -v socat; then
  apk add bubblewrap socat 2>/dev/null ||
    $(command -v sudo) sh -c 'apt-get update -qq && apt-get install -y -qq bubblewrap socat' || true
fi
# Ubuntu restricts the user namespaces that it needs. On a machine of your own, that is for you to change.
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
  sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
fi
