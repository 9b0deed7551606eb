# Three servers and two agents in new containers on two Proxmox hosts, and one container that already exists.
# Set the API token first: pulumi config set --secret --path k3s:proxmox.apiToken 'k3s@pve!pulumi=…'
config:
  k3s:version: v1.34.3+k3s1
  k3s:proxmox:
    endpoint: https://pve1.example.com:8006
    apiToken: k3s@pve!pulumi=replace-me
    ssh: { user: root }
    hypervisors:
      pve1: { host: 192.0.2.2 }
      pve2: { host: 192.0.2.3 }
    defaults:
      image: http://download.proxmox.com/images/system/debian-13-standard_13.1-2_amd64.tar.zst
      gateway: 192.0.2.1
      keys: [ssh-ed25519 AAAAyourPublicKey you@example.com]
    pools:
      cp:
        count: 3
        role: server
        proxmox: { create: container, hypervisors: [pve1, pve2], firstId: 201, addresses: 192.0.2.11-192.0.2.15/24 }
      worker:
        count: 2
        role: agent
        proxmox:
          create: container
          hypervisors: [pve2, pve1]
          firstId: 211
          addresses: 192.0.2.21-192.0.2.29/24
          cores: 4
          memory: 8192
          disks: [{ size: 100, path: /var/lib/rancher }]
  k3s:nodes:
    media:
      host: root@192.0.2.40
      role: agent
      proxmox: { hypervisor: pve1, id: 140 }
