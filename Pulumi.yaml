name: k3s-pulumi
description: A k3s cluster on your own machines, over SSH
runtime:
  name: nodejs
  options:
    # `npm ci` compiles the program, which saves seconds on every run.
    typescript: false
template:
  description: A k3s cluster on your own machines, over SSH
