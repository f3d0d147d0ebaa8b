#!/usr/bin/env bash
# The half of up.sh that runs inside the cluster's namespaces.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tools/cluster/control-plane.sh
source "$HERE/control-plane.sh"
# shellcheck source=tools/cluster/node.sh
source "$HERE/node.sh"

STATE=${1:?only up.sh runs this script}
NODE_NAME=node1
# A test's own servers listen on this address to be reachable from pods.
NODE_IP=10.244.0.1
POD_RANGE=10.244.0.0/24
SERVICE_RANGE=10.96.0.0/24
API_SERVICE_IP=10.96.0.1

# Starts a component through a script, which a test can run again after killing the component.
start_service() {
  local name=$1
  shift
  cat >"svc/$name" <<END
#!/bin/bash
cd ${STATE@Q}
setsid env -i PATH=${PATH@Q} ${*@Q} </dev/null >>log/$name.log 2>&1 &
echo \$! >pid/$name
END
  chmod +x "svc/$name"
  "svc/$name"
}

set_up_network() {
  hostname "$NODE_NAME"
  mount -t tmpfs tmpfs /run
  # sysfs shows the interfaces of the namespace that mounted it.
  mount -t sysfs sysfs /sys
  ip link set lo up
  # Without a fixed MAC address, a bridge changes it as pods come and go.
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip address add "$NODE_IP/24" dev cni0
  ip link set cni0 up
  ip route add "$SERVICE_RANGE" dev cni0
  # Both settings belong to the network namespace.
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
}

# Anywhere else, what follows would rename the machine and mount over its folders.
if [[ $(</proc/1/comm) != catatonit || $(start_time 1) != $(cut -d' ' -f2 "$STATE/init.pid") ]]
then
  die "only up.sh runs this script"
fi

cd "$STATE"
set_up_network
start_control_plane
start_node
wait_until control_plane_is_ready
wait_until node_is_ready
say "the cluster is ready"
