# shellcheck shell=bash
# Part of real-node.sh: certificates and configuration files.

cert() { # NAME SUBJECT [SAN]
  local p=$DIR/pki
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -config /dev/null \
    -CA "$p/ca.crt" -CAkey "$p/ca.key" -subj "$2" -keyout "$p/$1.key" -out "$p/$1.crt" \
    -addext keyUsage=critical,digitalSignature -addext extendedKeyUsage=serverAuth,clientAuth \
    -addext authorityKeyIdentifier=keyid ${3:+-addext "subjectAltName=$3"} 2>>"$DIR/log/openssl.log"
}

identity() { # NAME SUBJECT [SAN]: a certificate and a kubeconfig that uses it
  cert "$@"
  cat >"$DIR/$1.kubeconfig" <<EOF
apiVersion: v1
kind: Config
current-context: $NODE
clusters: [{name: $NODE, cluster: {server: "https://$CONTROL_PLANE_IP:6443", certificate-authority: "$DIR/pki/ca.crt"}}]
users: [{name: $1, user: {client-certificate: "$DIR/pki/$1.crt", client-key: "$DIR/pki/$1.key"}}]
contexts: [{name: $NODE, context: {cluster: $NODE, user: $1}}]
EOF
}

write_control_plane_config() {
  local p=$DIR/pki
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -config /dev/null \
    -subj /CN=real-node-ca -keyout "$p/ca.key" -out "$p/ca.crt" -addext basicConstraints=critical,CA:TRUE \
    -addext keyUsage=critical,keyCertSign,digitalSignature -addext subjectKeyIdentifier=hash 2>>"$DIR/log/openssl.log"
  openssl genrsa -out "$p/sa.key" 2048 2>>"$DIR/log/openssl.log"
  cert apiserver /CN=kube-apiserver \
    "IP:$NODE_IP,IP:$API_IP,IP:127.0.0.1,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
  identity admin /O=system:masters/CN=admin
  identity controller-manager /CN=system:kube-controller-manager
  identity scheduler /CN=system:kube-scheduler
  identity coredns /CN=coredns
  # No upstream: every name outside the cluster is NXDOMAIN at once.
  cat >"$DIR/Corefile" <<EOF
cluster.local in-addr.arpa ip6.arpa {
  bind $NODE_IP
  errors
  ready 127.0.0.1:8181
  kubernetes cluster.local in-addr.arpa ip6.arpa {
    kubeconfig $DIR/coredns.kubeconfig
    pods insecure
  }
}
. {
  bind $NODE_IP
  template ANY ANY {
    rcode NXDOMAIN
  }
}
EOF
}

write_node_config() {
  local p=$DIR/pki
  identity proxy /CN=system:kube-proxy
  identity kubelet "/O=system:nodes/CN=system:node:$NODE" "IP:$NODE_IP,DNS:$NODE"

  # restrict_oom_score_adj: without CAP_SYS_RESOURCE, runc cannot lower a score and no sandbox would start.
  cat >"$DIR/containerd.toml" <<EOF
version = 2
root = "$DIR/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "$DIR/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$CNI_BIN"
conf_dir = "$DIR/cni"
EOF
  cat >"$DIR/cni/10-bridge.conflist" <<EOF
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "$POD_CIDR", "gateway": "$POD_GW"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}
EOF
  # Images cannot be pulled again, so image garbage collection and disk eviction are off.
  cat >"$DIR/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$DIR/containerd.sock
authentication: {x509: {clientCAFile: "$p/ca.crt"}}
tlsCertFile: $p/kubelet.crt
tlsPrivateKeyFile: $p/kubelet.key
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
clusterDNS: [$DNS_IP]
clusterDomain: cluster.local
resolvConf: ""
nodeLeaseDurationSeconds: 12
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
EOF
  # The conntrack table's size belongs to the whole machine: leave it alone.
  cat >"$DIR/proxy.yaml" <<EOF
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: "$DIR/proxy.kubeconfig"}
mode: iptables
clusterCIDR: $PODS_CIDR
oomScoreAdj: 0
conntrack: {maxPerCore: 0}
EOF
  printf 'nameserver %s\nsearch default.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n' \
    "$DNS_IP" >"$DIR/resolv.conf"
}

dns_manifest() {
  cat <<EOF
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: coredns}
rules:
- {apiGroups: [""], resources: [endpoints, services, pods, namespaces], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: coredns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coredns}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: coredns}]
---
apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system}
spec:
  clusterIP: $DNS_IP
  ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: kube-dns, namespace: kube-system, labels: {kubernetes.io/service-name: kube-dns}}
addressType: IPv4
endpoints: [{addresses: [$NODE_IP], conditions: {ready: true}}]
ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]
EOF
}
