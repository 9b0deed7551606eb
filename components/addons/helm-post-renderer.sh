#!/bin/sh
# Helm runs a post-renderer without arguments, and the compiler's output is not executable.
exec node "$(dirname "$0")/../../dist/components/addons/helm-post-renderer.js"
