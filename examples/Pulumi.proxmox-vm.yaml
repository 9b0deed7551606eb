# Three servers and a GPU agent in new VMs, and one bare-metal agent. VMs need no SSH access to the hypervisors.
# Set the API token first: pulumi config set --secret --path k3s:proxmox.apiToken 'k3s@pve!pulumi=…'
config:
  k3s:version: v1.34.3+k3s1
  k3s:ssh: { user: ops }
  k3s:proxmox:
    endpoint: https://pve1.example.com:8006
    apiToken: k3s@pve!pulumi=replace-me
    defaults:
      image: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2
      vlan: 30
      gateway: 192.0.2.1
      keys: [ssh-ed25519 AAAAyourPublicKey you@example.com]
    pools:
      cp:
        count: 3
        role: server
        proxmox: { create: vm, hypervisors: [pve1, pve2, pve3], firstId: 301, addresses: 192.0.2.11-192.0.2.15/24 }
  k3s:nodes:
    gpu:
      role: agent
      proxmox:
        create: vm
        hypervisor: pve3
        id: 320
        address: 192.0.2.20/24
        cores: 8
        memory: 32768
        disk: 100
        devices: [gpu]
        raw: { machine: q35, cpu: { type: host } }
    metal: { host: 192.0.2.40, role: agent }
