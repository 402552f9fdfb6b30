# shellcheck shell=bash
# The nine supported MPI builds: where each comes from, and how to select it.

# shellcheck source=scripts/lib/system.sh
source "$(dirname "${BASH_SOURCE[0]}")/system.sh"

builds=(openmpi-apt mpich-apt openmpi-5.0 mpich-5.0 mpi-abi mvapich-4.1 mpich-3.4 intel-2021.11 intel-2021.17)

from_conda() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "$1 comes from conda-forge. Install micromamba, mamba or conda first."
  "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

need_venv() { python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv; }

from_pypi() {
  need_venv
  python3 -m venv "$prefix"
  "$prefix/bin/pip" install --quiet "$@"
}

from_crates() { cargo install --quiet --debug --locked --root "$prefix" "$@"; }

# install FOLDER INSTALLER PACKAGE...: fills .mpi/FOLDER once, and leaves its path in `prefix`.
install() {
  prefix=$root/.mpi/$1
  [[ ! -e $prefix/.installed ]] || return 0
  echo "Installing ${*:3} into $prefix" >&2
  rm -rf "$prefix"
  "${@:2}" >&2
  touch "$prefix/.installed"
}

# Prints the build's name as listed in `builds`, however it was typed.
build_name() {
  local name
  name=$(tr -d '[:space:]' <<<"$1" | tr '[:upper:]' '[:lower:]')
  [[ " ${builds[*]} " == *" $name "* ]] || die "no build is named '$1'. Choose from: ${builds[*]}"
  echo "$name"
}

# Each library compiles the crate anew, so what speeds up a later build is wasted.
build_just_once() { export CARGO_INCREMENTAL=0; }

# Installs a build if need be. It points MPICC at it for the linked build, and COBRE_MPI_LIBRARY for the portable one.
select_build() {
  local prefix=/usr wrapper=mpicc mpiexec=mpiexec library=
  unset MPI_PKG_CONFIG CRAY_MPICH_DIR I_MPI_ROOT MPIEXEC
  case $1 in
    openmpi-apt)
      apt_install libopenmpi-dev openmpi-bin
      wrapper=mpicc.openmpi mpiexec=mpiexec.openmpi library=/lib/$(cc -print-multiarch)/libmpi.so.40
      ;;
    mpich-apt)
      apt_install libmpich-dev mpich
      wrapper=mpicc.mpich mpiexec=mpiexec.mpich library=/lib/$(cc -print-multiarch)/libmpich.so.12
      ;;
    openmpi-5.0) install "$1" from_conda openmpi=5.0.11; library=/lib/libmpi.so.40 ;;
    mpich-5.0) install "$1" from_conda mpich=5.0.2 ;;
    mpi-abi) install mpich-5.0 from_conda mpich=5.0.2; wrapper=mpicc_abi library=/lib/libmpi_abi.so.1 ;;
    mvapich-4.1) install "$1" from_conda mvapich=4.1; library=/lib/libmpi.so.0 ;;
    mpich-3.4) install "$1" from_pypi mpich==3.4.3.post1 ;;
    intel-2021.11) install "$1" from_pypi impi-{rt,devel}==2021.11.0 ;;
    intel-2021.17) install "$1" from_pypi impi-{rt,devel}==2021.17.2 ;;
  esac
  export MPI_BUILD=$1 MPICC=$prefix/bin/$wrapper MPI_LAUNCHER=$prefix/bin/$mpiexec
  export COBRE_MPI_LIBRARY=$prefix${library:-/lib/libmpi.so.12}
}
