# yaml-language-server: $schema=node_modules/k3s-pulumi/stack.schema.json
#
# The stack file of the stack "dev". With the line above, an editor completes and explains every key.
#
# For a cluster that already runs, leave this file as it is and run:
#   npx --no-install k3s-pulumi import --from USER@SERVER --stack dev
#
# For new machines, remove the "# " from the k3s: keys below, and put in your own values.
config:
  # k3s:version: v1.34.3+k3s1 # change it to upgrade
  # k3s:ssh: { user: ops } # root, or a user with sudo; your ssh config and agent apply
  # k3s:nodes: # one server, or three for high availability
  #   cp1: { host: 192.0.2.11, role: server }
  #   w1: { host: 192.0.2.21, role: agent }
  # k3s:serverConfig: {} # k3s's own flags, such as disable: [traefik]
  pulumi:disable-default-providers: [kubernetes] # keeps resources that you add to index.ts off ~/.kube/config
