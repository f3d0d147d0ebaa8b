# Part of boot.sh: certificates, etcd, the API server, the controller manager and the scheduler.
# shellcheck shell=bash

# make_certificate NAME SUBJECT [OPENSSL_OPTION...]
make_certificate() {
  quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 \
    -keyout "pki/$1.key" -out "pki/$1.crt" -subj "$2" "${@:3}"
}

# make_identity NAME SUBJECT [ALTERNATIVE_NAMES]: a signed certificate and NAME.kubeconfig.
make_identity() {
  local name=$1 subject=$2 alternative_names=${3:-}
  make_certificate "$name" "$subject" -CA pki/ca.crt -CAkey pki/ca.key \
    -addext basicConstraints=CA:FALSE \
    -addext extendedKeyUsage=serverAuth,clientAuth \
    ${alternative_names:+-addext "subjectAltName=$alternative_names"}
  cat >"$name.kubeconfig" <<END
{
  "apiVersion": "v1",
  "kind": "Config",
  "current-context": "test",
  "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
  "clusters": [{"name": "test", "cluster": {
    "server": "https://127.0.0.1:6443",
    "certificate-authority": "$STATE/pki/ca.crt"
  }}],
  "users": [{"name": "test", "user": {
    "client-certificate": "$STATE/pki/$name.crt",
    "client-key": "$STATE/pki/$name.key"
  }}]
}
END
  chmod 600 "$name.kubeconfig"
}

make_pki() {
  local api_names=IP:127.0.0.1,IP:$NODE_IP,IP:$API_SERVICE_IP suffix
  for suffix in "" .default .default.svc .default.svc.cluster.local; do
    api_names+=,DNS:kubernetes$suffix
  done
  make_certificate ca /CN=test-ca -addext keyUsage=critical,keyCertSign,cRLSign
  make_identity apiserver /CN=apiserver "$api_names"
  make_identity admin /O=system:masters/CN=admin
  make_identity kcm /CN=system:kube-controller-manager
  make_identity sched /CN=system:kube-scheduler
  make_identity kubelet "/O=system:nodes/CN=system:node:$NODE_NAME" "IP:$NODE_IP"
  make_identity proxy /CN=system:kube-proxy
  quietly openssl genrsa -out pki/sa.key 2048
}

start_etcd() {
  start_service etcd etcd \
    --data-dir "$STATE/etcd" \
    --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380 \
    --initial-advertise-peer-urls http://127.0.0.1:2380 \
    --initial-cluster default=http://127.0.0.1:2380
}

start_api_server() {
  # Pods reach the advertised address, so it cannot be loopback. The check on owner references is
  # on in strict clusters, and a Role that passes it also works in the others.
  start_service apiserver kube-apiserver \
    --etcd-servers=http://127.0.0.1:2379 \
    --advertise-address="$NODE_IP" \
    --secure-port=6443 \
    --tls-cert-file=pki/apiserver.crt \
    --tls-private-key-file=pki/apiserver.key \
    --client-ca-file=pki/ca.crt \
    --authorization-mode=Node,RBAC \
    --enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement \
    --service-cluster-ip-range="$SERVICE_RANGE" \
    --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=pki/sa.key \
    --service-account-signing-key-file=pki/sa.key \
    --kubelet-client-certificate=pki/admin.crt \
    --kubelet-client-key=pki/admin.key \
    --kubelet-certificate-authority=pki/ca.crt \
    --kubelet-preferred-address-types=InternalIP
}

start_controllers() {
  start_service kcm kube-controller-manager \
    --kubeconfig=kcm.kubeconfig \
    --leader-elect=false \
    --secure-port=0 \
    --use-service-account-credentials \
    --service-account-private-key-file=pki/sa.key \
    --root-ca-file=pki/ca.crt \
    --kube-api-qps=200 \
    --kube-api-burst=300 \
    --flex-volume-plugin-dir="$STATE/flex"
  start_service sched kube-scheduler \
    --kubeconfig=sched.kubeconfig \
    --leader-elect=false \
    --secure-port=0
}

start_control_plane() {
  make_pki
  start_etcd
  start_api_server
  wait_until kubectl get --raw /readyz
  start_controllers
}

# No pod starts before the controller manager has made these two.
control_plane_is_ready() {
  kubectl get serviceaccount/default configmap/kube-root-ca.crt
}
