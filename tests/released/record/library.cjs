// Someone else's program: a cluster, and each component alone.
/* global require, module */
/* eslint-disable @typescript-eslint/no-require-imports */
const pulumi = require("@pulumi/pulumi");
const { Cluster, K3sAgent, K3sServer, NodePrep } = require("k3s-pulumi");

const { version, ssh, artifacts, hosts } = new pulumi.Config().requireObject("lab");
const shared = { version, ssh, artifacts };

const cluster = new Cluster("edge", {
  ...shared,
  token: pulumi.secret("throwaway-token"),
  nodes: { cp: { host: pulumi.output(hosts[0]), role: "server" } },
});
// Asking for it creates it.
void cluster.provider;

const server = new K3sServer("lone-server", { ...shared, host: hosts[1], config: { disable: ["traefik"] } });
new K3sAgent("lone-agent", { ...shared, host: hosts[2], server: server.url, token: server.token });
new NodePrep("prepared", { ssh, host: hosts[3], prep: { sysctl: { "net.core.somaxconn": 5000 } } });

module.exports = { apiEndpoint: cluster.apiEndpoint, url: server.url, kubeconfig: server.kubeconfig };
