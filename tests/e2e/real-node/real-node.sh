#!/usr/bin/env bash
# A real single-node Kubernetes cluster with no way out to any network.
#
#   real-node.sh up    DIR               start (DIR must be absent or empty)
#   real-node.sh exec  DIR CMD...        run CMD in the cluster's network, with KUBECONFIG, cluster DNS and ctr set up
#   real-node.sh image DIR NAME ROOTFS   load a folder as a one-layer image, such as localhost/work:1
#   real-node.sh down  DIR               stop everything and delete DIR
#
# etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kubelet, kube-proxy, CoreDNS and containerd
# run in private network, mount, PID, UTS, IPC and cgroup namespaces. Needs root. Logs: DIR/log.
#
#   K8S_BIN          folder(s), colon-separated, searched before PATH
#   CNI_BIN          folder with the bridge, host-local and loopback plugins (default: the usual places)
#   APISERVER_FLAGS  extra kube-apiserver flags, split on spaces
#   UP_TIMEOUT       seconds to wait for each start-up step (default 120)
set -euo pipefail

NODE=real-node NODE_IP=10.243.0.1
POD_CIDR=10.244.0.0/24 POD_GW=10.244.0.1
SVC_CIDR=10.96.0.0/16 API_IP=10.96.0.1 DNS_IP=10.96.0.10
PAUSE=localhost/pause:1 BUSYBOX=localhost/busybox:1

SELF=$(readlink -f "${BASH_SOURCE[0]}")
export PATH="${K8S_BIN:+$K8S_BIN:}$PATH:/usr/sbin:/sbin"

die() { echo "real-node: $*" >&2; exit 1; }
usage() { sed -n '2,15s/^# \{0,1\}//p' "$SELF" >&2; exit 2; }

# A process is identified by PID plus start time, so that a recycled PID is never entered or killed.
start_time() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" {print $20}'; }
init_pid() {
  local pid started
  [[ -s $DIR/init.pid ]] && read -r pid started <"$DIR/init.pid" || return 1
  [[ -n $started && $(start_time "$pid") == "$started" ]] && echo "$pid"
}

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

up() {
  local tool missing="" dir launcher
  for tool in etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubectl coredns \
    containerd ctr runc iptables ip busybox openssl unshare nsenter findmnt setsid; do
    command -v "$tool" >/dev/null || missing+=" $tool"
  done
  [[ -z $missing ]] || die "not found in K8S_BIN or PATH:$missing"
  ! ldd "$(command -v busybox)" >/dev/null 2>&1 || die "busybox must be statically linked (busybox-static)"
  for dir in /usr/lib/cni /opt/cni/bin /usr/libexec/cni; do
    if [[ -z ${CNI_BIN:-} && -x $dir/bridge ]]; then CNI_BIN=$dir; fi
  done
  [[ -x ${CNI_BIN:-}/bridge ]] || die "CNI plugins not found: set CNI_BIN"
  [[ $DIR =~ ^[A-Za-z0-9_./-]{2,80}$ ]] || die "DIR must be at most 80 characters of A-Z a-z 0-9 _ . / -"
  case $DIR/ in /run/* | /var/lib/* | /var/log/*) die "DIR cannot be under /run, /var/lib or /var/log" ;; esac
  [[ -z $(ls -A "$DIR" 2>/dev/null) ]] || die "$DIR is not empty (for an old cluster: down $DIR)"

  mkdir -p "$DIR"/{pki,log,cni,var-lib,var-log}
  chmod 700 "$DIR"
  echo "$PATH" >"$DIR/.real-node"
  write_config
  # A clean environment: no proxy settings or tokens reach the daemons.
  env -i PATH="$PATH" HOME="$DIR" APISERVER_FLAGS="${APISERVER_FLAGS:-}" UP_TIMEOUT="${UP_TIMEOUT:-120}" \
    setsid --wait "$BASH" "$SELF" _launch "$DIR" </dev/null >"$DIR/log/init.log" 2>&1 &
  launcher=$!
  trap 'kill -KILL "$launcher"; stop; exit 130' INT TERM
  until [[ -e $DIR/ready ]]; do
    if ! kill -0 "$launcher" 2>/dev/null; then
      tail -n 5 "$DIR/log/init.log" >&2
      stop
      die "start-up failed; logs are in $DIR/log (remove them with: down $DIR)"
    fi
    sleep 0.1
  done
  echo "real-node: ready in ${SECONDS}s"
}

run() {
  local pid
  pid=$(init_pid) || die "no cluster is running in $DIR"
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

down() {
  [[ -e $DIR ]] || return 0
  [[ -e $DIR/.real-node ]] || die "$DIR was not made by this script"
  stop
  rm -rf --one-file-system "$DIR"
}

(($# >= 2)) || usage
((EUID == 0)) || die "must run as root"
command=$1 DIR=$(realpath -m "$2")
shift 2
case $command in
  up) up ;;
  exec) (($#)) || usage; run "$@" ;;
  image) (($# == 2)) || usage; init_pid >/dev/null || die "no cluster is running in $DIR"; load_image "$@" ;;
  down) down ;;
  _launch) launch ;;
  _init) (($$ == 1)) || usage; init ;;
  *) usage ;;
esac
