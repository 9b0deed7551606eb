# shellcheck shell=bash
# Servers that a cluster talks to, for journeys to run inside the lab. They are unpacked, so none becomes a service here.

ensure_servers() {
  build_once minio 2025.01.20 from_conda_forge minio minio-server=2025.01.20.14.49.07
  build_once servers 3 unpack_servers docker-registry tinyproxy-bin bird2 libssh-gcrypt-4 libreadline8
}

unpack_servers() {
  local package
  rm -rf "$cache/servers"
  mkdir -p "$cache/servers"
  cd "$cache/servers" || return
  apt-get download -o APT::Sandbox::User=root "$@"
  for package in ./*.deb; do dpkg-deb --extract "$package" . && rm "$package"; done
}

ensure_postgresql() {
  build_once postgresql 16 from_conda_forge postgresql postgresql=16
}

# Only an external datastore needs kine, so the stand-in is built without it. Running nodes see it at once.
ensure_kine() {
  build_once kine "$(fingerprint "$toolchain"/kine/{go.mod,main.go})" go_build kine . kine
  install --compare "$cache/bin/kine" "$cache/k3s/stand-in/runtime/bin"
}
