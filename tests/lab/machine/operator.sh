# shellcheck shell=bash
# The operator's side of the lab: a fresh home, an SSH key, the Pulumi backend and the stack.

readonly stack=lab stack_file=$checkout/Pulumi.lab.yaml home=$state/home
readonly ssh_key=$home/lab-key

create_operator() {
  mkdir -p "$state/backend" "$state/scratch" "$home/.ssh"
  chmod 700 "$home"
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$ssh_key"
  awk -F : -v OFS=: -v home="$home" '$3 == 0 { $6 = home } 1' /etc/passwd >"$state/passwd"
}

# Replaces this process, so that signals and the exit status are the command's own.
exec_as_operator() {
  unset SSH_AUTH_SOCK KUBECONFIG {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY PULUMI_CONFIG_PASSPHRASE_FILE
  export HOME=$home XDG_CACHE_HOME=$home/.cache PULUMI_HOME=$home/.pulumi
  export PULUMI_BACKEND_URL=file://$state/backend PULUMI_CONFIG_PASSPHRASE=lab PULUMI_STACK=${PULUMI_STACK:-$stack}
  export PULUMI_SKIP_UPDATE_CHECK=true PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true PULUMI_IGNORE_AMBIENT_PLUGINS=false
  # OpenSSH ignores HOME and asks the user database, so that is replaced too, for this command alone.
  # shellcheck disable=SC2016
  exec nsenter --net="$namespace_file" unshare --mount --propagation slave \
    sh -c 'mount --bind "$0" /etc/passwd && exec "$@"' "$state/passwd" "$@"
}

as_operator() (exec_as_operator "$@")

# The keys that switch off the packaged addons which a kind of k3s lacks.
keys_without_absent_addons() {
  if [[ $1 != release ]] || serves_own_releases "$1"; then
    echo '  k3s:addons: { traefik: false, servicelb: false, localStorage: false, metricsServer: false }'
  fi
  if [[ $1 == instant ]]; then echo '  k3s:dns: { mode: none }'; fi
}

# create_stack KIND NODE...
create_stack() {
  local kind=$1 node
  shift
  rm -f "$stack_file"
  as_operator pulumi --cwd "$checkout" stack init "$stack" --non-interactive &>"$state/stack.log" ||
    die "could not create the stack: $(<"$state/stack.log")"
  cat >>"$stack_file" <<END
config:
  k3s:version: $fresh_version
  k3s:ssh: { user: ops, privateKeyFile: $ssh_key }
  k3s:artifacts: { mirror: "$mirror_url/k3s", airgapImages: true }
END
  {
    keys_without_absent_addons "$kind"
    echo '  k3s:nodes:'
    for node; do echo "    $node: { host: $(address_of "$node"), role: ${node%%[0-9]*} }"; done
  } >>"$stack_file"
  ln -s "$stack_file" "$state/stack-file"
}

# Asking Pulumi takes far longer than most kubectl commands, so the answer is kept until the stack's state changes.
exec_kubectl() {
  local kubeconfig=$state/kubeconfig fresh
  if [[ ! -f $kubeconfig || -n $(find "$state/backend/.pulumi/stacks" -newer "$kubeconfig" -print -quit) ]]; then
    fresh=$(mktemp "$kubeconfig.XXXXXX")
    as_operator pulumi --cwd "$checkout" stack output kubeconfig --show-secrets </dev/null >"$fresh" ||
      die "the stack has no kubeconfig yet. Run: scripts/lab pulumi up"
    mv "$fresh" "$kubeconfig"
  fi
  exec_as_operator env KUBECONFIG="$kubeconfig" kubectl "$@"
}
