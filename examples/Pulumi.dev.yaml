# One server and one agent. Copy this file next to Pulumi.yaml, then run: pulumi stack init dev && pulumi up
config:
  k3s:version: v1.34.3+k3s1
  k3s:ssh:
    user: ops
  k3s:nodes:
    dev-cp: { host: 192.0.2.11, role: server }
    dev-w1: { host: 192.0.2.21, role: agent }
  k3s:upgrade:
    drain: { enabled: false }
