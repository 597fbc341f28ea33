#!/usr/bin/env bash
# A real Kubernetes cluster with no way out to any network.
#
#   real-node.sh up    DIR               start node 1, which has the control plane (DIR must be absent or empty)
#   real-node.sh exec  DIR CMD...        run CMD in node 1's network, with KUBECONFIG, cluster DNS and ctr set up
#   real-node.sh image DIR NAME [ROOTFS [USER]]
#                                        give every node an image, such as localhost/work:1: that folder, or else busybox
#   real-node.sh down  DIR               stop everything and delete DIR
#
#   real-node.sh join          DIR N     add the node `node-N`, where N is 2 to 9
#   real-node.sh cut           DIR N     unplug its cable: its pods run on, and their connections go silent
#   real-node.sh heal          DIR N     plug it in again
#   real-node.sh stop-kubelet  DIR N     kill its kubelet alone
#   real-node.sh start-kubelet DIR N     start that again
#   real-node.sh kill          DIR N     end all its processes, which closes their connections. Its Node object stays
#
# etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kubelet, kube-proxy, CoreDNS and containerd
# run in private network, mount, PID, UTS, IPC and cgroup namespaces. Needs root. Logs: DIR/log and DIR/nN/log.
#
#   K8S_BIN          folder(s), colon-separated, searched before PATH
#   CNI_BIN          folder with the bridge, host-local and loopback plugins (default: the usual places)
#   APISERVER_FLAGS  extra kube-apiserver flags, split on spaces
#   UP_TIMEOUT       seconds to wait for each start-up step (default 120)
set -euo pipefail

CONTROL_PLANE_IP=10.243.0.1 PODS_CIDR=10.244.0.0/16
SVC_CIDR=10.96.0.0/16 API_IP=10.96.0.1 DNS_IP=10.96.0.10
PAUSE=localhost/pause:1 BUSYBOX=localhost/busybox:1

SELF=$(readlink -f "${BASH_SOURCE[0]}")
export PATH="${K8S_BIN:+$K8S_BIN:}$PATH:/usr/sbin:/sbin"

die() { echo "real-node: $*" >&2; exit 1; }
usage() { sed -n '2,/^set /s/^# \{0,1\}//p' "$SELF" >&2; exit 2; }

# Every function acts on the node that was selected last.
select_node() { # N
  N=$1 NODE=node-$1 DIR=$CLUSTER/n$1 NODE_IP=10.243.0.$1 POD_CIDR=10.244.$1.0/24 POD_GW=10.244.$1.1
  if ((N == 1)); then NODE=real-node DIR=$CLUSTER; fi
}

# A process is identified by PID plus start time, so that a recycled PID is never entered or killed.
start_time() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" {print $20}'; }
init_pid() {
  local pid started
  [[ -s $DIR/init.pid ]] && read -r pid started <"$DIR/init.pid" || return 1
  [[ -n $started && $(start_time "$pid") == "$started" ]] && echo "$pid"
}
running_pid() { init_pid || die "no node is running in $DIR"; }

wait_for() { # WHAT CMD...
  local what=$1 end=$((SECONDS + ${UP_TIMEOUT:-120})); shift
  until "$@" >"$DIR/log/wait.log" 2>&1; do
    [[ ! -s $DIR/exited ]] || die "$(head -1 "$DIR/exited") exited while waiting for $what"
    ((SECONDS < end)) || die "timed out waiting for $what"
    sleep 0.3
  done
}

# shellcheck source-path=SCRIPTDIR
source "${SELF%/*}/config.sh"
source "${SELF%/*}/images.sh"
source "${SELF%/*}/boot.sh"
source "${SELF%/*}/join.sh"

find_cni() {
  local dir
  for dir in /usr/lib/cni /opt/cni/bin /usr/libexec/cni; do
    if [[ -z ${CNI_BIN:-} && -x $dir/bridge ]]; then CNI_BIN=$dir; fi
  done
  [[ -x ${CNI_BIN:-}/bridge ]] || die "CNI plugins not found: set CNI_BIN"
}

up() {
  local tool missing=""
  for tool in etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl coredns \
    containerd ctr runc iptables ip busybox openssl unshare nsenter findmnt setsid; do
    command -v "$tool" >/dev/null || missing+=" $tool"
  done
  [[ -z $missing ]] || die "not found in K8S_BIN or PATH:$missing"
  ! ldd "$(command -v busybox)" >/dev/null 2>&1 || die "busybox must be statically linked (busybox-static)"
  find_cni
  [[ $DIR =~ ^[A-Za-z0-9_./-]{2,80}$ ]] || die "DIR must be at most 80 characters of A-Z a-z 0-9 _ . / -"
  case $DIR/ in /run/* | /var/lib/* | /var/log/*) die "DIR cannot be under /run, /var/lib or /var/log" ;; esac
  [[ -z $(ls -A "$DIR" 2>/dev/null) ]] || die "$DIR is not empty (for an old cluster: down $DIR)"

  mkdir -p "$DIR"/{pki,log,cni,var-lib,var-log}
  chmod 700 "$DIR"
  echo "$PATH" >"$DIR/.real-node"
  write_control_plane_config
  write_base_images
  boot
  await_node ready
  echo "$NODE: ready in ${SECONDS}s"
}

boot() {
  write_node_config
  # A clean environment: no proxy settings or tokens reach the daemons.
  env -i PATH="$(<"$CLUSTER/.real-node")" HOME="$DIR" APISERVER_FLAGS="${APISERVER_FLAGS:-}" UP_TIMEOUT="${UP_TIMEOUT:-120}" \
    setsid --wait "$BASH" "$SELF" _launch "$CLUSTER" "$N" </dev/null >"$DIR/log/init.log" 2>&1 &
  LAUNCHER=$!
  trap 'kill -KILL "$LAUNCHER"; stop; exit 130' INT TERM
}

await_node() { # STAGE: the file that the node's init makes when it gets that far
  until [[ -e $DIR/$1 ]]; do
    if ! kill -0 "$LAUNCHER" 2>/dev/null; then
      tail -n 5 "$DIR/log/init.log" >&2
      stop
      die "start-up failed; logs are in $DIR/log (remove them with: down $CLUSTER)"
    fi
    sleep 0.1
  done
}

run() {
  local pid
  pid=$(running_pid)
  # shellcheck disable=SC2016
  exec env -u http_proxy -u https_proxy -u all_proxy -u HTTP_PROXY -u HTTPS_PROXY -u ALL_PROXY \
    PATH="$PATH:$(<"$DIR/.real-node")" KUBECONFIG="$DIR/admin.kubeconfig" KUBECACHEDIR="$DIR/.kube/cache" \
    NODE_IP="$NODE_IP" CONTAINERD_ADDRESS="$DIR/containerd.sock" CONTAINERD_NAMESPACE=k8s.io \
    nsenter --target "$pid" --net unshare --mount \
    sh -c 'mount -n --bind "$0" /etc/resolv.conf && exec "$@"' "$DIR/resolv.conf" "$@"
}

stop() {
  local pid cg end=$((SECONDS + 60))
  if pid=$(init_pid); then kill -KILL "$pid"; fi
  [[ -e $DIR/cgroups ]] || return 0
  while read -r cg; do # a cgroup can be removed only once its last process is gone
    while [[ -d $cg ]] && ! find "$cg" -depth -type d -exec rmdir {} + 2>/dev/null; do
      ((SECONDS < end)) || die "cannot remove $cg"
      sleep 0.1
    done
  done <"$DIR/cgroups"
}

remove() {
  [[ -e $DIR ]] || return 0
  [[ -e $CLUSTER/.real-node ]] || die "$CLUSTER was not made by this script"
  stop
  rm -rf --one-file-system "$DIR"
}

(($# >= 2)) || usage
((EUID == 0)) || die "must run as root"
command=$1 CLUSTER=$(realpath -m "$2")
shift 2
select_node 1
case $command in
  up) up ;;
  exec) (($#)) || usage; run "$@" ;;
  image) (($# >= 1 && $# <= 3)) || usage; running_pid >/dev/null; load_image "$@" ;;
  down) for n in {9..1}; do select_node "$n"; remove; done ;;
  join | cut | heal | stop-kubelet | start-kubelet | kill)
    [[ $* == [2-9] ]] || die "$command takes the number of a node, from 2 to 9"
    FIRST_PID=$(running_pid)
    select_node "$1"
    "node_${command/-/_}"
    ;;
  _launch) select_node "$1"; launch ;;
  _init) (($$ == 1)) || usage; select_node "$1"; init ;;
  *) usage ;;
esac
