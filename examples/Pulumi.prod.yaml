# Three servers and three agents. Copy this file next to Pulumi.yaml, then run: pulumi stack init prod && pulumi up
config:
  k3s:version: v1.34.3+k3s1
  # Pulumi refuses to destroy the cluster until you remove this setting and run `pulumi up`.
  k3s:protect: true
  # A DNS name or a load balancer that points to the servers.
  k3s:apiEndpoint: k3s.example.com
  k3s:ssh:
    user: ops
    privateKeyFile: ~/.ssh/id_ed25519
  k3s:nodes:
    cp1: { host: 198.51.100.11, role: server, taints: CriticalAddonsOnly=true:NoExecute }
    cp2: { host: 198.51.100.12, role: server, taints: CriticalAddonsOnly=true:NoExecute }
    cp3: { host: 198.51.100.13, role: server, taints: CriticalAddonsOnly=true:NoExecute }
    w1: { host: 198.51.100.21, role: agent, labels: { topology.kubernetes.io/zone: a } }
    w2: { host: 198.51.100.22, role: agent, labels: { topology.kubernetes.io/zone: b } }
    w3: { host: 198.51.100.23, role: agent, labels: { topology.kubernetes.io/zone: c } }
  k3s:secretsEncryption: true
  k3s:agentConfig:
    kubelet-arg: max-pods=200
  k3s:backup:
    schedule: 0 */6 * * *
    retention: 28
  k3s:upgrade:
    maxUnavailable: 1
    drain: { timeout: 600 }
