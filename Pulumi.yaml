name: k3s-pulumi
description: A k3s cluster on your own machines, over SSH
runtime:
  name: nodejs
  options:
    # `npm ci` compiles the library, which saves seconds on every run. start.ts loads index.ts.
    typescript: false
plugins:
  providers:
    # Pulumi's own host of dynamic providers, started without the TypeScript compiler. It can be left out.
    - { name: pulumi-nodejs, path: plugin }
template:
  description: A k3s cluster on your own machines, over SSH
