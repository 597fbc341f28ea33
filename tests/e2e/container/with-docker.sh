#!/usr/bin/env bash
# with-docker.sh DIR CMD...
#
# Runs CMD beside a Docker engine of its own, which keeps its data and logs in DIR. Both are in
# private namespaces with no route out, and the engine ends with CMD. Needs root, and dockerd,
# containerd, runc and iptables on PATH.
set -euo pipefail

if (($$ != 1)); then
  export CGROUP=with-docker-$$
  # The engine leaves its containers' empty parent behind in each hierarchy.
  trap 'find /sys/fs/cgroup -depth -type d -regex ".*/$CGROUP\(/.*\)?" -exec rmdir {} +' EXIT
  unshare --net --mount --pid --fork --kill-child --mount-proc "$BASH" "$0" "$@"
  exit
fi

DIR=$1
shift
mkdir -p "$DIR/var-lib"
mount -n -t tmpfs tmpfs /run
mount -n --bind "$DIR/var-lib" /var/lib
ip link set lo up
echo "{\"deprecated-key-path\": \"$DIR/key.json\"}" >"$DIR/daemon.json"
cat >"$DIR/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
END

wait_for() { # PROGRAM TEXT: waits until the program has logged the text
  until grep -qs "$2" "$DIR/$1.log"; do
    kill -0 $! 2>/dev/null || { tail "$DIR/$1.log" >&2; exit 1; }
    sleep 0.1
  done
}

containerd --config "$DIR/containerd.toml" >"$DIR/containerd.log" 2>&1 &
wait_for containerd "successfully booted"
export DOCKER_HOST=unix:///run/docker.sock
dockerd --config-file "$DIR/daemon.json" --containerd /run/containerd/containerd.sock \
  --host "$DOCKER_HOST" --cgroup-parent "$CGROUP" >"$DIR/dockerd.log" 2>&1 &
wait_for dockerd "API listen on"

# Ryuk, which removes the containers of a killed test run, would have to be pulled.
TESTCONTAINERS_RYUK_DISABLED=true "$@"
