# shellcheck shell=bash
# What the checkout needs, with or without a lab: Node, its packages and the compiled program.

ensure_node() {
  has node && node -e 'const [major, minor] = process.versions.node.split(".").map(Number);
    process.exit(major > 22 || (major === 22 && minor >= 12) ? 0 : 1)' && return
  build_once node 24 from_conda_forge node nodejs=24
  hash -r
}

ensure_node_modules() {
  ensure_node
  node "$checkout/tests/lab/setup/modules-are-current.mjs" "$checkout" && return
  say "Installing the npm packages"
  (cd "$checkout" && npm ci --ignore-scripts --no-audit --no-fund >&2)
}

compile_program() {
  [[ -f $checkout/index.ts ]] || return 0
  "$checkout/node_modules/.bin/tsc" --project "$checkout" >&2
}
