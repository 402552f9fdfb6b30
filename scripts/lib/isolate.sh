# shellcheck shell=bash
# Running a script again in namespaces of its own.

# shellcheck source=scripts/lib/system.sh
source "$(dirname "${BASH_SOURCE[0]}")/system.sh"

is_isolated() { [[ ${COBRE_MPI_ISOLATED:-} == yes && $$ == 1 ]]; }

# isolate ARGUMENT...: returns in a second run of the script, whose network has only loopback. Its mounts and
# processes end with it. Cargo cannot download there, so what it needs is fetched first.
isolate() {
  if ! is_isolated; then
    local user=()
    ((EUID == 0)) || user=(--map-root-user)
    need_mpi
    have ip || apt_install iproute2
    cargo fetch --quiet --manifest-path "$root/Cargo.toml"
    # unshare ignores any signal that it can, and its end is that of all inside.
    COBRE_MPI_ISOLATED=yes unshare "${user[@]}" --net --uts --pid --mount-proc --kill-child "$0" "$@" <&0 &
    trap 'kill -KILL $!' INT TERM HUP
    wait $!
    exit
  fi
  unset COBRE_MPI_ISOLATED
  ip link set lo up
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# Sets `own_launcher` to the selected library's, and `family` to openmpi, intel or mpich.
# shellcheck disable=SC2034
find_launcher() {
  build --quiet --manifest-path "$root/Cargo.toml" --features "cli,ferrompi-requests,$(linking)"
  own_launcher=$(own_launcher)
  case $("$own_launcher" --version) in
    *Open*) family=openmpi ;;
    *Intel*) family=intel ;;
    *) family=mpich ;;
  esac
}

# Takes back the settings that keep a job on one host.
forget_one_host() {
  local names
  mapfile -t names < <(sed -n 's/^\([^#]*\)=.*/\1/p' "$root/src/launch/one_host.env")
  unset "${names[@]}"
}
