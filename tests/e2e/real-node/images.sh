# shellcheck shell=bash
# Part of real-node.sh: images made from folders, since nothing can be pulled.

# The cluster keeps each image's archive, for the nodes that join later.
archive_of() { echo "$CLUSTER/images/${1//[\/:]/_}.tar"; }
import_image() { ctr -a "$DIR/containerd.sock" -n k8s.io images import "$1"; }
import_images() {
  local archive
  for archive in "$CLUSTER"/images/*.tar; do import_image "$archive"; done
}

load_image() { # NAME [ROOTFS [USER]]
  local n
  write_image "$1" "${2:-$CLUSTER/busybox}" "${3:-}"
  for n in {1..9}; do
    select_node "$n"
    if init_pid >/dev/null; then import_image "$(archive_of "$1")"; fi
  done
}

write_image() { # NAME ROOTFS [USER [ENTRYPOINT_JSON]]
  local work layer arch
  case $(uname -m) in x86_64) arch=amd64 ;; aarch64) arch=arm64 ;; *) arch=$(uname -m) ;; esac
  work=$(mktemp -d "$DIR/image.XXXXXX")
  tar -C "$2" --numeric-owner -cf "$work/layer.tar" .
  layer=$(sha256sum "$work/layer.tar" | cut -d' ' -f1)
  cat >"$work/config.json" <<EOF
{"architecture": "$arch", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:$layer"]},
 "config": {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
  "User": "${3:-}", "Entrypoint": ${4:-null}}}
EOF
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  tar -C "$work" -cf "$(archive_of "$1")" manifest.json config.json layer.tar
  rm -rf "$work"
}

write_base_images() {
  local root=$DIR/busybox applet
  mkdir -p "$root/bin" "$CLUSTER/images"
  mkdir -m 1777 "$root/tmp"
  cp "$(command -v busybox)" "$root/bin/busybox"
  for applet in $(busybox --list); do [[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"; done
  write_image "$PAUSE" "$root" "" '["/bin/sh", "-c", "trap exit INT TERM; while :; do sleep 86400 & wait; done"]'
  write_image "$BUSYBOX" "$root"
}
