# shellcheck shell=bash
# Part of real-node.sh: more nodes, and what can happen to them.
#
# Each has namespaces of its own, and a veth pair to the bridge of node 1. The pair is made inside
# node 1's network namespace, so the host's is never touched.

first_ip() { nsenter --target "$FIRST_PID" --net ip "$@"; }

node_join() {
  local pid
  [[ ! -e $DIR ]] || die "$NODE has joined already"
  find_cni
  mkdir -p "$DIR"/{pki,log,cni,var-lib,var-log}
  cp "$CLUSTER"/pki/ca.* "$DIR/pki"
  boot
  await_node isolated
  pid=$(running_pid)
  # The kernel takes its time to drop the cable of a node that was killed.
  first_ip link delete "to$N" 2>/dev/null || true
  first_ip link add "to$N" type veth peer name eth0 netns "$pid"
  first_ip link set "to$N" master node0 up
  nsenter --target "$pid" --net ip link set eth0 master node0 up
  await_node ready
  echo "$NODE: ready in ${SECONDS}s"
}

node_cut() { running_pid >/dev/null; first_ip link set "to$N" down; }
node_heal() { running_pid >/dev/null; first_ip link set "to$N" up; }

signal_init() {
  local pid
  pid=$(running_pid)
  kill "-$1" "$pid"
}
node_stop_kubelet() { signal_init USR1; }
node_start_kubelet() { signal_init USR2; }

node_kill() { remove; }
