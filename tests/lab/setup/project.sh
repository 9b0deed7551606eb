# shellcheck shell=bash
# What the checkout needs, with or without a lab: Node, its packages and the compiled program.

ensure_node() {
  # The range of "engines" in package.json.
  has node && node -e 'const [major, minor, patch] = process.versions.node.split(".").map(Number);
    process.exit(major >= 26 || minor * 100 + patch >= { 22: 2202, 24: 1500 }[major] ? 0 : 1)' && return
  build_once node 24 from_conda_forge node nodejs=24
  hash -r
}

ensure_node_modules() {
  ensure_node
  node "$checkout/tests/lab/setup/modules-are-current.mjs" "$checkout" && return
  say "Installing the npm packages"
  (cd "$checkout" && npm ci --ignore-scripts --no-audit --no-fund >&2)
}

# Even with nothing to do, tsc spends seconds on reading the SDKs' types, so it runs only after a change.
compile_program() (
  cd "$checkout" || exit
  local stamp=node_modules/.cache/compiled
  if [[ -f $stamp && -f dist/start.js && $(<"$stamp") == "$(source_sums && build_sum)" ]]; then exit; fi
  local sources
  sources=$(source_sums)
  node_modules/.bin/tsc >&2
  mkdir -p "${stamp%/*}"
  printf '%s\n' "$sources" "$(build_sum)" >"$stamp"
)

source_sums() {
  find . \( -path ./node_modules -o -path ./dist -o -path ./tests -o -path ./.git \) -prune -o \
    \( -name '*.ts' -o -name '*.json' \) -exec cksum {} +
}

# Changes whenever someone else has run tsc on other sources.
build_sum() { cksum dist/*.tsbuildinfo; }
