# shellcheck shell=bash
# Building other people's published crates against this one, under target/downstream.

# shellcheck source=scripts/lib/system.sh
source "$(dirname "${BASH_SOURCE[0]}")/system.sh"

work=$root/target/downstream
export CARGO_TARGET_DIR=$work/target
mkdir -p "$work"
# Manifests name this link, so that no path has to be quoted in them.
ln -sfn "$root" "$work/cobre-mpi"

# fetch CRATE VERSION: unpacks a fresh copy into `work`, and leaves its path in `fetched`.
fetch() {
  local sources
  (cd "$work" && cargo info --quiet "$1@$2" >/dev/null)
  sources=("${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"$1-$2.crate")
  fetched=$work/$1-$2
  rm -rf "$fetched"
  tar -C "$work" -xf "${sources[0]}"
}

# Makes this crate the ferrompi of the package in the current folder.
rename_ferrompi() {
  local ours='package = "cobre-mpi"\npath = "../cobre-mpi"'
  sed -i "/^\[dependencies.ferrompi\]$/,/^$/s|^version = .*|$ours|" Cargo.toml
  if is_portable; then sed -i '/^mpi = \[/s|\[|["ferrompi/portable", |' Cargo.toml; fi
  echo '[workspace]' >>Cargo.toml
}
