# Names and helpers that the scripts in this folder share.
# shellcheck shell=bash disable=SC2034

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
CHECKOUT=$(realpath "$HERE/../..")
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/biasaudit-cluster
TOOLS=$CACHE/kubernetes/bin
BASE_TAR=$CACHE/base.tar
SYSTEM_PATH=/usr/sbin:/usr/bin:/sbin:/bin

# The commit that counts as released. An upgrade from it is tested.
RELEASED=cf87adf

# Where every container finds the checkout's .venv/lib. Only the stand-in miner image looks there.
VENV_MOUNT=/mnt/checkout-venv

say() {
  echo "[$(basename "$0") ${SECONDS}s] $*" >&2
}

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

require_root() {
  ((EUID == 0)) || die "must run as root, to install packages and make namespaces and cgroups"
}

require_cgroup_v1() {
  [[ -d /sys/fs/cgroup/memory ]] || die "needs cgroup v1, but there is no /sys/fs/cgroup/memory"
}

# Holds a lock on the cache until the script ends, since several clusters may share it.
lock_cache() {
  mkdir -p "$CACHE"
  exec 9>"$CACHE/$1.lock"
  if ! flock --nonblock 9; then
    say "waiting for another run that uses $CACHE"
    flock 9
  fi
}

# Runs a program and shows its output only if it fails.
quietly() {
  local output
  if ! output=$("$@" 2>&1); then
    echo "$output" >&2
    die "failed: $*"
  fi
}

wait_until() {
  local deadline=$((SECONDS + 90))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "timed out waiting for: $*"
    sleep 0.2
  done
}

# With its start time, a process id names one process even after the id is used again.
start_time() {
  cut -d' ' -f22 "/proc/$1/stat" 2>/dev/null
}
