# shellcheck shell=bash
# Part of real-node.sh: the node's namespaces and cgroups, and the daemons in them.

# The branches for cgroup v2 have never been run.
cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints "TYPE MOUNTPOINT CONTROLLERS OUR_PATH" for each mounted cgroup hierarchy.
hierarchies() {
  local controllers path type target
  while IFS=: read -r _ controllers path; do
    if [[ -n $controllers ]]; then type=cgroup; else type=cgroup2; fi
    target=$(findmnt -rn -t "$type" ${controllers:+-O "$controllers"} -o TARGET | grep -m1 '^/sys/fs/cgroup') || continue
    echo "$type $target ${controllers:-rw} $path"
  done </proc/self/cgroup
}

# The node gets cgroups of its own. On v1 they are children of the caller's, so the caller's limits still hold.
# On v2 a cgroup that has processes cannot hand controllers down, so the node's is a sibling of the caller's.
launch() {
  local type target controllers path cg file
  hierarchies >"$DIR/hierarchies"
  while read -r type target controllers path; do
    if cgroup_v2; then path=$(dirname "$path"); fi
    cg=$target${path%/}/real-node-$$
    mkdir "$cg"
    echo "$cg" >>"$DIR/cgroups"
    if [[ $controllers == *cpuset* ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$cg/../$file" >"$cg/$file"; done
    fi
    echo $$ >"$cg/cgroup.procs"
  done <"$DIR/hierarchies"
  exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child "$BASH" "$SELF" _init "$CLUSTER" "$N"
}

daemon() { # NAME CMD...
  local name=$1; shift
  { "$@" >>"$DIR/log/$name.log" 2>&1 || true; echo "$name" >>"$DIR/exited"; } &
}

isolate() {
  local type target controllers path setting other
  mount -n -t proc proc /proc
  hostname "$NODE"
  mount -n -t sysfs sysfs /sys
  grep -q '^cgroup2 /sys/fs/cgroup ' "$DIR/hierarchies" || mount -n -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r type target controllers path; do
    mkdir -p "$target"
    mount -n -t "$type" -o "$controllers" "$type" "$target"
  done <"$DIR/hierarchies"
  if cgroup_v2; then
    mkdir /sys/fs/cgroup/daemons
    echo 1 >/sys/fs/cgroup/daemons/cgroup.procs
    sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi

  # kubelet, containerd and the CNI plugins have fixed paths under these three.
  mount -n -t tmpfs -o mode=755 tmpfs /run
  mount -n --bind "$DIR/var-lib" /var/lib
  mount -n --bind "$DIR/var-log" /var/log
  # kubelet writes these machine-wide settings (kernel.panic!) and follows the kernel log. Give it stand-ins.
  for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    [[ -e /proc/sys/$setting ]] || continue
    cat "/proc/sys/$setting" >"/run/sysctl-${setting##*/}"
    mount -n --bind "/run/sysctl-${setting##*/}" "/proc/sys/$setting"
  done
  if [[ -e /dev/kmsg ]]; then mount -n --bind /dev/null /dev/kmsg; fi
  mount -n --make-rshared / # new peer groups: unshare has already cut the link to the host's mounts

  # No interface leads out and there is no default route. Service addresses still need some route
  # for the node's own packets to reach kube-proxy's rules. A fixed MAC keeps pods' ARP entries valid.
  ip link set lo up
  ip link add cni0 address "02:00:0a:f4:0$N:01" type bridge
  ip addr add "$POD_GW/${POD_CIDR#*/}" dev cni0
  ip link set cni0 up
  ip link add node0 address "02:00:0a:f3:00:0$N" type bridge
  ip addr add "$NODE_IP/24" dev node0
  ip link set node0 up
  ip route add "$SVC_CIDR" dev node0 src "$NODE_IP"
  for other in {1..9}; do
    ((other == N)) || ip route add "10.244.$other.0/24" via "10.243.0.$other"
  done
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables || die "the br_netfilter kernel module is not loaded"
}

# PID 1 of the node. When it dies, the kernel ends every process and drops every mount and interface.
init() {
  local pid
  read -r pid _ </proc/self/stat # /proc is still the host's, so this is our PID as the host sees it
  echo "$pid $(start_time "$pid")" >"$DIR/init.pid"
  isolate
  touch "$DIR/isolated"
  export KUBECONFIG=$CLUSTER/admin.kubeconfig
  daemon containerd containerd --config "$DIR/containerd.toml"
  if ((N == 1)); then start_control_plane; fi
  wait_for containerd test -S "$DIR/containerd.sock"
  import_images
  wait_for kube-apiserver kubectl get --raw /readyz
  if ((N == 1)); then start_controllers; fi

  start_kubelet
  trap 'kill -KILL "$(<"$DIR/kubelet.pid")" || true' USR1
  trap start_kubelet USR2
  wait_for "the node to register" kubectl get node "$NODE"
  daemon kube-proxy kube-proxy --config "$DIR/proxy.yaml"

  wait_for "the node to be ready" node_ready
  wait_for "the default service account" kubectl get serviceaccount/default configmap/kube-root-ca.crt
  wait_for "cluster DNS" timeout 1 busybox nslookup -type=a kubernetes.default.svc.cluster.local "$DNS_IP"
  touch "$DIR/ready"
  while :; do sleep 86400 & wait $! || true; done
}

start_control_plane() {
  local p=$DIR/pki
  daemon etcd etcd --data-dir "$DIR/etcd" --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \
    --initial-advertise-peer-urls http://127.0.0.1:2380 --initial-cluster default=http://127.0.0.1:2380
  # shellcheck disable=SC2086
  daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" \
    --service-cluster-ip-range "$SVC_CIDR" --authorization-mode Node,RBAC --allow-privileged \
    --enable-admission-plugins NodeRestriction --client-ca-file "$p/ca.crt" \
    --tls-cert-file "$p/apiserver.crt" --tls-private-key-file "$p/apiserver.key" \
    --service-account-issuer https://kubernetes.default.svc.cluster.local \
    --service-account-key-file "$p/sa.key" --service-account-signing-key-file "$p/sa.key" \
    --kubelet-client-certificate "$p/admin.crt" --kubelet-client-key "$p/admin.key" \
    --kubelet-certificate-authority "$p/ca.crt" --kubelet-preferred-address-types InternalIP ${APISERVER_FLAGS:-}
}

# A silent node is not ready after 20 s, where the default is 50 s.
start_controllers() {
  local p=$DIR/pki
  daemon kube-controller-manager kube-controller-manager --kubeconfig "$DIR/controller-manager.kubeconfig" \
    --leader-elect=false --secure-port 0 --use-service-account-credentials --root-ca-file "$p/ca.crt" \
    --service-account-private-key-file "$p/sa.key" --cluster-signing-cert-file "$p/ca.crt" \
    --cluster-signing-key-file "$p/ca.key" --flex-volume-plugin-dir /var/lib/volume-plugins \
    --node-monitor-grace-period 20s --node-monitor-period 2s
  daemon kube-scheduler kube-scheduler --kubeconfig "$DIR/scheduler.kubeconfig" --leader-elect=false --secure-port 0
  dns_manifest | kubectl create --validate=false -f -
  daemon coredns coredns -conf "$DIR/Corefile"
}

start_kubelet() {
  # shellcheck disable=SC2016
  daemon kubelet sh -c 'echo $$ >"$0" && exec "$@"' "$DIR/kubelet.pid" \
    kubelet --config "$DIR/kubelet.yaml" --kubeconfig "$DIR/kubelet.kubeconfig" --node-ip "$NODE_IP" \
    --volume-plugin-dir /var/lib/volume-plugins
}

node_ready() {
  [[ $(kubectl get node "$NODE" -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}') == True ]]
}
