# shellcheck shell=bash
# Sets `engine` to the command that CONTAINER_ENGINE gives, or to a Docker that is running, or else to Podman.

# shellcheck source=scripts/lib/builds.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib/builds.sh"

read -ra engine <<<"${CONTAINER_ENGINE:-}"
if ((${#engine[@]} == 0)); then
  if docker info &>/dev/null; then
    engine=(docker)
  else
    { have podman && have runc; } || apt_install podman runc
    engine=(podman --runtime runc)
  fi
fi
