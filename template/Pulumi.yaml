name: cluster
description: A k3s cluster on your own machines, over SSH
runtime:
  name: nodejs
  options:
    # Node runs index.ts itself, which saves seconds on every run. `npm run check` checks its types.
    typescript: false
