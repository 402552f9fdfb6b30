# shellcheck shell=bash
# The released commits. A program that was written against any of them must keep working.

# shellcheck source=scripts/lib/system.sh
source "$(dirname "${BASH_SOURCE[0]}")/system.sh"

released=(97f23c13ec85edef37c0ad451913c79707acebf1)

need_released_commits() {
  local commit shallow
  have git || apt_install git
  shallow=$(git -C "$root" rev-parse --is-shallow-repository) ||
    die "the released commits come from git, which cannot read $root"
  for commit in "${released[@]}"; do
    if git -C "$root" cat-file -e "$commit^{commit}" 2>/dev/null; then continue; fi
    if [[ $shallow == true ]]; then
      die "this clone is shallow, and lacks the released commit $commit. Run: git fetch --unshallow"
    fi
    die "this repository lacks the released commit $commit, which scripts/lib/released.sh lists"
  done
}
