# Part of boot.sh: containerd, the kubelet, kube-proxy and CoreDNS.
# shellcheck shell=bash

# Mounted anew in the cgroup namespace, each hierarchy shows only the cluster's own subtree.
mount_cgroups() {
  local controller folder
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controller _; do
    folder=${controller#name=}
    folder=/sys/fs/cgroup/${folder:-unified}
    mkdir "$folder"
    case $controller in
      "") mount -t cgroup2 cgroup2 "$folder" ;;
      name=*) mount -t cgroup -o "none,$controller" cgroup "$folder" ;;
      *) mount -t cgroup -o "$controller" cgroup "$folder" ;;
    esac
  done </proc/self/cgroup
}

# Keeps what the node writes away from the machine.
mount_private_views() {
  local folder setting
  for folder in var/lib var/log; do
    mkdir -p "$folder"
    mount --bind "$folder" "/$folder"
  done
  # The kubelet sets these for the whole machine. Given plain files, it leaves the real ones alone.
  mkdir shadow
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops} \
    kernel/keys/{root_maxkeys,root_maxbytes}; do
    cat "/proc/sys/$setting" >"shadow/${setting##*/}"
    mount --bind "shadow/${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared /
}

write_cni_config() {
  mkdir cni
  cat >cni/10-test.conflist <<END
{
  "cniVersion": "1.0.0",
  "name": "test",
  "plugins": [{
    "type": "bridge",
    "bridge": "cni0",
    "isGateway": true,
    "hairpinMode": true,
    "ipam": {"type": "host-local", "subnet": "$POD_RANGE", "routes": [{"dst": "$SERVICE_RANGE"}]}
  }]
}
END
}

# Every container starts from this spec. A mount made here is in no pod's spec, so pods that use it
# still pass the restricted Pod Security level.
write_runtime_spec() {
  # containerd drops its default limit of 1024 open files only when it is given no spec.
  ctr oci spec | jq 'del(.process.rlimits)' >runtime-spec.json
  if [[ -d $CHECKOUT/.venv/lib ]]; then
    jq --arg source "$CHECKOUT/.venv/lib" --arg destination "$VENV_MOUNT" \
      '.mounts += [{$source, $destination, type: "bind", options: ["bind", "ro"]}]' \
      runtime-spec.json >runtime-spec.new
    mv runtime-spec.new runtime-spec.json
  fi
}

start_containerd() {
  write_cni_config
  write_runtime_spec
  cat >containerd.toml <<END
version = 2
root = "$STATE/containerd"
state = "/run/containerd"

[plugins."io.containerd.internal.v1.opt"]
path = "$STATE/opt"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
# Lowering an OOM score takes CAP_SYS_RESOURCE, which a sandboxed root may lack.
restrict_oom_score_adj = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$STATE/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "$STATE/runtime-spec.json"
END
  start_service containerd containerd --config containerd.toml
  wait_until test -S /run/containerd/containerd.sock
}

# No registry is in reach, so the image that holds each pod's namespaces is one static program.
import_pause_image() {
  local digest
  mkdir pause
  cp "$(command -v catatonit)" pause/pause
  tar -C pause -cf pause/layer.tar pause
  digest=$(sha256sum pause/layer.tar | cut -d' ' -f1)
  cat >pause/config.json <<END
{
  "architecture": "$(dpkg --print-architecture)",
  "os": "linux",
  "config": {"Entrypoint": ["/pause", "-P"], "User": "65535"},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}
}
END
  cat >pause/manifest.json <<END
[{"Config": "config.json", "RepoTags": ["localhost/pause:test"], "Layers": ["layer.tar"]}]
END
  tar -C pause -cf pause.tar manifest.json config.json layer.tar
  quietly ctr --namespace k8s.io images import pause.tar
}

start_kubelet() {
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: "$STATE/pki/ca.crt"}}
tlsCertFile: "$STATE/pki/kubelet.crt"
tlsPrivateKeyFile: "$STATE/pki/kubelet.key"
volumePluginDir: "$STATE/flex"
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
# The defaults of these two take CAP_SYS_RESOURCE.
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
# A full disk must neither evict pods nor delete images that cannot be pulled again.
evictionHard:
  memory.available: "0%"
  nodefs.available: "0%"
  nodefs.inodesFree: "0%"
  imagefs.available: "0%"
imageGCHighThresholdPercent: 100
imageGCLowThresholdPercent: 99
resolvConf: ""
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
END
  start_service kubelet kubelet \
    --config=kubelet.yaml \
    --kubeconfig=kubelet.kubeconfig \
    --node-ip="$NODE_IP" \
    --hostname-override="$NODE_NAME"
}

start_proxy() {
  # The zeros leave the machine's connection tracking as it is.
  start_service proxy kube-proxy \
    --kubeconfig=proxy.kubeconfig \
    --proxy-mode=iptables \
    --cluster-cidr="$POD_RANGE" \
    --hostname-override="$NODE_NAME" \
    --oom-score-adj=0 \
    --conntrack-max-per-core=0 \
    --conntrack-tcp-timeout-established=0 \
    --conntrack-tcp-timeout-close-wait=0
}

start_dns() {
  cat >Corefile <<END
.:53 {
  bind $NODE_IP
  errors
  kubernetes cluster.local {
    kubeconfig "$STATE/admin.kubeconfig" test
  }
}
END
  start_service coredns coredns -conf Corefile
}

start_node() {
  mount_cgroups
  mount_private_views
  start_containerd
  import_pause_image
  start_kubelet
  start_proxy
  start_dns
}

# A node keeps a taint for a moment after it is ready.
node_is_ready() {
  local ready_and_taints='{.status.conditions[?(@.type=="Ready")].status}{.spec.taints}'
  [[ $(kubectl get node "$NODE_NAME" -o "jsonpath=$ready_and_taints") == True ]]
}
