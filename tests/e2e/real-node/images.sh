# shellcheck shell=bash
# Part of real-node.sh: images made from folders, since nothing can be pulled.

load_image() { # NAME ROOTFS [ENTRYPOINT_JSON]
  local work layer arch
  case $(uname -m) in x86_64) arch=amd64 ;; aarch64) arch=arm64 ;; *) arch=$(uname -m) ;; esac
  work=$(mktemp -d "$DIR/image.XXXXXX")
  tar -C "$2" --numeric-owner -cf "$work/layer.tar" .
  layer=$(sha256sum "$work/layer.tar" | cut -d' ' -f1)
  cat >"$work/config.json" <<EOF
{"architecture": "$arch", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:$layer"]},
 "config": {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], "Entrypoint": ${3:-null}}}
EOF
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  tar -C "$work" -cf - manifest.json config.json layer.tar |
    ctr -a "$DIR/containerd.sock" -n k8s.io images import -
  rm -rf "$work"
}

load_base_images() {
  local root=$DIR/busybox applet
  mkdir -p "$root/bin"
  mkdir -m 1777 "$root/tmp"
  cp "$(command -v busybox)" "$root/bin/busybox"
  for applet in $(busybox --list); do [[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"; done
  load_image "$PAUSE" "$root" '["/bin/sh", "-c", "trap exit INT TERM; while :; do sleep 86400 & wait; done"]'
  load_image "$BUSYBOX" "$root"
  rm -rf "$root"
}
