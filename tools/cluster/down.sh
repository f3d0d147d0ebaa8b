#!/usr/bin/env bash
# usage: [KEEP=1] down.sh STATE
# Ends the cluster and deletes STATE. KEEP=1 leaves the folder, for its logs.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"

STATE=$(realpath -m "${1:?usage: down.sh STATE}")

has_ended() {
  [[ $(start_time "$1") != "$2" ]]
}

# Every component, pod, mount and interface goes with the namespaces' init.
end_init() {
  local init started
  read -r init started <"$STATE/init.pid"
  if ! has_ended "$init" "$started"; then
    kill -KILL "$init"
    wait_until has_ended "$init" "$started"
  fi
}

remove_cgroup() {
  [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +
}

[[ -e $STATE ]] || exit 0
[[ -e $STATE/.test-cluster ]] || die "$STATE was not made by up.sh"

if [[ -s $STATE/init.pid ]]; then
  end_init
fi
# Cgroups outlive their processes, and stay busy for a moment after the last one.
while read -r cgroup; do
  wait_until remove_cgroup "$cgroup"
done <"$STATE/cgroups"
if [[ ${KEEP:-0} != 1 ]]; then
  rm -rf --one-file-system "$STATE"
fi
