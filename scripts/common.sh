# shellcheck shell=bash disable=SC2034  # The scripts that source this file use its variables.
# What every script shares. Sourcing it moves to the root of the repository.

set -euo pipefail
cd -P "$(dirname "${BASH_SOURCE[0]}")/.."

# Downloads live outside the checkout, so that all checkouts share them.
readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/reprise
readonly venv=$cache/venv
readonly peers=$cache/peers
readonly gpt2=$cache/models/gpt2

heading() {
  printf '\n== %s\n' "$*" >&2
}

# Prints the comment that opens the running script, and exits with status $1.
usage() {
  sed -n '2,/^$/s/^# \?//p' "scripts/${0##*/}" >&$(($1 == 0 ? 1 : 2))
  exit "$1"
}

# build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  heading "Building ($preset)"
  cmake --preset "$preset" --log-level=NOTICE >/dev/null
  # Ninja's default of two jobs more than there are cores only adds to the memory that MLIR takes.
  cmake --build --preset "$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target "${@:-all}"
}
