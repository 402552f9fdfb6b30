# shellcheck shell=bash
# Running tests so that none is left out unnoticed: each name must match a test, and each skip must be declared.

# shellcheck source=scripts/lib/system.sh
source "$(dirname "${BASH_SOURCE[0]}")/system.sh"

# is_declared SKIP: whether scripts/skips.txt, which gives the rules, allows this skip here.
is_declared() {
  local where pattern place places
  # shellcheck disable=SC2053 # Both columns hold patterns.
  while read -r where pattern; do
    [[ $where != '#'* && $1 == $pattern ]] || continue
    IFS=, read -ra places <<<"$where"
    for place in "${places[@]}"; do
      if [[ ${MPI_BUILD:-} == $place ]]; then return 0; fi
      if [[ ${STRICT_SKIPS:-0} != 0 ]]; then continue; fi
      if [[ $place == machine || -z ${MPI_BUILD:-} ]]; then return 0; fi
    done
  done <"$root/scripts/skips.txt"
  return 1
}

# Some tests try another library's launcher and its shared object, and skip that if there is none.
need_second_mpi() {
  if have apt-get; then apt_install openmpi-bin mpich; fi
}

# A job spends most of its time waiting for its launcher, so on Open MPI several run at once, unless MPIEXEC is set.
quick_launches() {
  if chose_launcher; then return; fi
  export COBRE_MPI_TEST_OVERLAP=${COBRE_MPI_TEST_OVERLAP:-1}
  export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(getconf _NPROCESSORS_ONLN) + 3))}
  # Open MPI would bind every job to the same cores, and sleep for two seconds after each one that fails.
  export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_odls_base_sigkill_timeout=0
  # Each process would load hwloc's plugins, to look for graphics cards and other devices.
  export HWLOC_PLUGINS_PATH=/dev/null
}

# check_skips LOG: fails if the log has a skip that is not declared.
check_skips() {
  local skips skip status=0
  mapfile -t skips < <(grep --text --only-matching 'SKIPPED .*' "$1" | sort -u)
  for skip in "${skips[@]#SKIPPED }"; do
    if is_declared "$skip"; then continue; fi
    complain "scripts/skips.txt does not allow this skip on ${MPI_BUILD:-this library}: $skip"
    status=1
  done
  return "$status"
}

# skip 'WHAT: WHY': says that a script leaves something out, and ends the script unless that is declared.
skip() {
  echo "SKIPPED $1"
  check_skips <(echo "SKIPPED $1") || exit
}

# names_among ARGUMENT...: prints those arguments of `cargo test` that pick tests by name.
names_among() {
  while (($#)); do
    case $1 in
      # These take the next word as their value.
      --test | --example | --bin | --bench | --package | -p | --exclude | --features | -F | --jobs | -j) shift ;;
      --profile | --target | --target-dir | --manifest-path | --message-format | --config | --color | -Z) shift ;;
      --skip | --test-threads | --format | --logfile | --shuffle-seed) shift ;;
      -*) ;;
      *) echo "$1" ;;
    esac
    shift || break
  done
}

# check_names LOG ARGUMENT...: fails if the log of `cargo test ARGUMENT...` shows no test, or none for some name.
check_names() {
  local log=$1 ran name match=(--fixed-strings) status=0
  shift
  case " $* " in
    *' --no-run '* | *' --list '* | *' --help '* | *' -h '*) return 0 ;;
    *' --exact '*) match+=(--line-regexp) ;;
  esac
  if ! grep --text --quiet --extended-regexp 'test result: .* [1-9][0-9]* passed' "$log"; then
    complain "no test ran, with the arguments: $*"
    return 1
  fi
  ran=$(sed -E -n '/ \.\.\. ignored/d; s/ - should panic//; s/^test (.*) \.\.\. .*/\1/p' "$log")
  # With --quiet the log has no names.
  [[ -n $ran ]] || return 0
  while read -r name; do
    if grep --quiet "${match[@]}" -- "$name" <<<"$ran"; then continue; fi
    complain "no test that ran matches '$name'"
    status=1
  done < <(names_among "$@")
  return "$status"
}

# cargo_test ARGUMENT...: `cargo test`, whose output is shown as it comes and checked at the end.
cargo_test() (
  log=$(mktemp)
  trap 'rm -f "$log"' EXIT
  if [[ -t 1 ]]; then export CARGO_TERM_COLOR=${CARGO_TERM_COLOR:-always}; fi
  cargo test "$@" 2>&1 | tee "$log" || exit
  status=0
  check_names "$log" "$@" || status=1
  check_skips "$log" || status=1
  exit "$status"
)
