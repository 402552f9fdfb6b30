# shellcheck shell=bash
# What every script needs from the machine: packages, and settings for a job on one host.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

complain() { echo "$(basename "$0"): $*" >&2; }

die() {
  complain "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Installs those of the named Debian packages that are absent.
apt_install() {
  local package absent=() sudo=()
  have apt-get || die "this system has no apt. Install its equivalent of: $*"
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || absent+=("$package")
  done
  ((${#absent[@]})) || return 0
  if ((EUID)); then
    have sudo || die "as root, run: apt-get install ${absent[*]}"
    sudo=(sudo)
  fi
  echo "Installing ${absent[*]}" >&2
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${absent[@]}" >&2
}

# A C compiler and libclang. Without apt, the build itself says if libclang is absent.
need_toolchain() {
  have cargo || die "cargo is not on PATH. Install Rust first."
  have "${CC:-cc}" || apt_install gcc libc6-dev
  if have apt-get && [[ -z ${LIBCLANG_PATH:-} ]]; then
    apt_install libclang-dev
  fi
}

# Whether PORTABLE asks for the portable build.
is_portable() { [[ ${PORTABLE:-0} != 0 ]]; }

# The feature that chooses the build.
linking() { if is_portable; then echo portable; else echo mpi; fi; }

# Any MPI: the one that is selected or on PATH, or else Open MPI.
need_mpi() {
  need_toolchain
  [[ -n ${MPICC:-}${MPI_PKG_CONFIG:-}${CRAY_MPICH_DIR:-} ]] || have mpicc ||
    apt_install libopenmpi-dev openmpi-bin
}

chose_launcher() { [[ ${MPIEXEC:-} == *[![:space:]]* ]]; }

# Exports the settings that `cobre_mpi::testing` gives its jobs, except those already set.
one_host_settings() {
  local name value files=("$root/src/launch/permissions.env")
  chose_launcher || files+=("$root/src/launch/one_host.env")
  while IFS='=' read -r name value; do
    [[ $name == '#'* || -n ${!name+set} ]] || export "$name=$value"
  done < <(cat "${files[@]}")
}

failed=0

# step LOG COMMAND...: runs a command into a log, says how it went, and sets `failed` if it failed.
# shellcheck disable=SC2034
step() {
  local name start=$SECONDS
  name=$(basename "$1" .log)
  mkdir -p "$(dirname "$1")"
  if "${@:2}" >"$1" 2>&1; then
    echo "ok      $name ($((SECONDS - start)) s)"
    grep -o 'SKIPPED .*' "$1" | sort -u || true
  else
    tail -n 60 "$1"
    echo "FAILED  $name: see $1"
    failed=1
  fi
}

# build ARGUMENT...: runs `cargo build`, and keeps its messages in `built`.
build() { built=$(cargo build --message-format=json-render-diagnostics "$@"); }

# from_build PATTERN: the string that follows the pattern in those messages.
from_build() { sed -n "s/.*$1\"\([^\"]*\)\".*/\1/p" <<<"$built"; }

# The launcher of the last build's library. A portable build has none, and takes that of scripts/with-mpi.
own_launcher() {
  if is_portable; then echo "${MPI_LAUNCHER:-mpiexec}"; else from_build '"COBRE_MPI_LAUNCHER",'; fi
}

# launch SECONDS RANKS PROGRAM [ARGUMENT...]: runs a program with the library and the launcher of the last build.
launch() (
  launcher=("$(own_launcher)")
  if chose_launcher; then mapfile -t launcher < <(xargs printf '%s\n' <<<"$MPIEXEC"); fi
  folder=$(from_build '"COBRE_MPI_LIB_DIR",')
  # A portable program finds its library by itself: by the launcher, or under srun on the loader's path.
  if is_portable && [[ -n ${MPI_BUILD:-} && $MPI_BUILD != mpi-abi ]]; then
    [[ ${launcher[0]} != srun ]] || folder=$(alone_in_a_folder "$COBRE_MPI_LIBRARY")
    unset COBRE_MPI_LIBRARY
  fi
  folders=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  LD_LIBRARY_PATH=${folders#:} timeout --foreground "$1" "${launcher[@]}" -n "${@:2}" </dev/null
)

# Prints a folder in which this is the only MPI library, as a cluster's module has one. Debian's share their folder.
alone_in_a_folder() {
  if [[ $1 != /usr/* ]]; then dirname "$1"; return; fi
  mkdir -p "$root/target/modules/$MPI_BUILD"
  ln -sf "$1" "$root/target/modules/$MPI_BUILD"
  echo "$root/target/modules/$MPI_BUILD"
}

# c_compiler ARGUMENT...: the library's mpicc on the system's cc. Those from conda-forge and Intel would name others.
c_compiler() {
  local wrapper
  wrapper=$(command -v "${MPICC:-mpicc}")
  OMPI_CC=cc MPICH_CC=cc I_MPI_CC=cc I_MPI_ROOT=${wrapper%/bin/*} "$wrapper" "$@"
}
