#!/usr/bin/env bash
# usage: up.sh STATE
# Starts a one-node Kubernetes in namespaces of its own, with no uplink. Its ports are private, so
# several clusters can run side by side. The new folder STATE then holds:
#   enter             runs a command in the cluster: STATE/enter kubectl get nodes
#   admin.kubeconfig  works only in the cluster's network
#   svc/NAME          starts a component again: STATE/enter --all STATE/svc/apiserver
#   pid/NAME          its process id, as STATE/enter --all sees it
#   log/NAME.log      its output
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"

STATE=$(realpath -m "${1:?usage: up.sh STATE}")
export PATH=$TOOLS:$SYSTEM_PATH

require_visible_to_node() {
  case $1/ in
    /run/* | /var/lib/* | /var/log/*)
      die "cannot use $1: the node has its own /run, /var/lib and /var/log"
      ;;
  esac
}

make_state() {
  mkdir -p "$STATE"/{log,pid,pki,svc}
  chmod 700 "$STATE/pki"
  touch "$STATE/.test-cluster" "$STATE/cgroups"
  ln -s "$TOOLS" "$STATE/bin"
  cp "$HERE/enter" "$STATE/enter"
}

# The new cgroups are children of the caller's, so that the caller's limits still hold.
move_into_new_cgroups() {
  local hierarchies controller path parent child
  hierarchies=$(</proc/self/cgroup)
  while IFS=: read -r _ controller path; do
    controller=${controller#name=}
    parent=/sys/fs/cgroup/${controller:-unified}${path%/}
    [[ -d $parent ]] || continue
    child=$parent/biasaudit-cluster-$$
    mkdir "$child"
    echo "$child" >>"$STATE/cgroups"
    if [[ $controller == cpuset ]]; then
      # A new cpuset is empty, and takes no process until it is filled.
      cat "$parent/cpuset.cpus" >"$child/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$child/cpuset.mems"
    fi
    echo "$BASHPID" >"$child/cgroup.procs"
  done <<<"$hierarchies"
}

# An idle init holds the namespaces. All that runs in them ends with it.
start_init() {
  (
    move_into_new_cgroups
    exec setsid env -i PATH="$PATH" unshare --net --mount --pid --uts --ipc --cgroup \
      --fork --kill-child --mount-proc --propagation private catatonit -P
  ) </dev/null >"$STATE/log/init.log" 2>&1 &
  local unshare=$! init
  wait_until pgrep --parent "$unshare" --exact catatonit
  init=$(pgrep --parent "$unshare" --exact catatonit)
  echo "$init $(start_time "$init")" >"$STATE/init.pid"
}

require_root
require_cgroup_v1
[[ -x $TOOLS/kubelet ]] || die "Kubernetes is not installed: run $HERE/install.sh"
[[ ! -e $STATE ]] || die "$STATE exists: run down.sh on it first"
for folder in "$STATE" "$CHECKOUT" "$CACHE"; do
  require_visible_to_node "$folder"
done

make_state
start_init
cd "$STATE"
./enter --all env -i PATH="$PATH" HOME="$STATE" KUBECONFIG="$STATE/admin.kubeconfig" \
  "$HERE/boot.sh" "$STATE"
