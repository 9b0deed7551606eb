import { expect, test } from "vitest";
import { parseForeign } from "../../../providers/host/adoption/foreign";
import { renderUnit } from "../../../providers/host/os/systemd";
import { disagreements, flagChanges } from "../../../providers/procedures/adoption/compare";
import { asItIsKnown } from "../../../providers/procedures/adoption/live";
import { foreignLayouts } from "../../journeys/support/foreign-layouts";

const read = (files) => parseForeign("node", new Map(Object.entries(files)));
const layouts = foreignLayouts("192.0.2.11");

test.each(Object.entries(layouts))("the token and role are found in the layout of %s", (name, { unit, files }) => {
  expect(read(files)).toMatchObject({
    unit: `${unit}.service`,
    role: name.slice(0, -1),
    flags: { token: ["fifty%off"] },
  });
});

test("the command line beats the files, and they the environment", () => {
  const found = read({
    "/etc/systemd/system/k3s.service":
      "Environment=K3S_NODE_NAME=env K3S_TOKEN=env\nExecStart=/opt/k3s server --disable=c -t line --secrets-encryption",
    "/etc/rancher/k3s/config.yaml": "node-name: file\ntoken: file\ndisable: a\nwrite-kubeconfig-mode: 0644",
    "/etc/rancher/k3s/config.yaml.d/more.yaml": "disable+: [b]",
  });
  expect(found.flags).toEqual({
    "node-name": ["file"],
    token: ["line"],
    disable: ["a", "b", "c"],
    "write-kubeconfig-mode": ["0644"],
    "secrets-encryption": ["true"],
  });
});

test.each([
  "ExecStart=/opt/k3s server --config /srv/k3s.yaml",
  "ExecStart=/opt/k3s server -c=/srv/k3s.yaml",
  "Environment=K3S_CONFIG_FILE=/srv/k3s.yaml\nExecStart=/opt/k3s server --config /srv/other.yaml",
])("%j reads its config file from there, and not from the usual place", (unit) => {
  const found = read({
    "/etc/systemd/system/k3s.service": unit,
    "/etc/rancher/k3s/config.yaml": "debug: true",
    "/srv/k3s.yaml": "data-dir: /srv/data",
  });
  expect([found.dataDir, found.flags.debug]).toEqual(["/srv/data", undefined]);
});

test("the variables for the kubeconfig are flags", () => {
  const variables = "K3S_KUBECONFIG_MODE=640 K3S_KUBECONFIG_GROUP=adm K3S_KUBECONFIG_OUTPUT=/root/k3s.yaml";
  const found = read({ "/etc/systemd/system/k3s.service": `Environment=${variables}\nExecStart=/opt/k3s server` });
  expect(found.flags).toEqual({
    "write-kubeconfig-mode": ["640"],
    "write-kubeconfig-group": ["adm"],
    "write-kubeconfig": ["/root/k3s.yaml"],
  });
});

test("an IPv6 address that k3s published by itself is neither refused nor kept", () => {
  const node = { role: "agent", version: "v1.34.0+k3s1", nodeName: "w1" };
  const live = { ...node, flags: {}, addresses: ["192.0.2.21", "2001:db8::21"] };
  const wanted = (address: string) => ({ ...node, token: "", config: {}, address: [address] });
  expect(disagreements(live, wanted("192.0.2.21"))).toEqual([]);
  expect(disagreements(live, wanted("192.0.2.22"))).toEqual([expect.stringContaining("192.0.2.21")]);
  expect(asItIsKnown({ ...node, addresses: ["192.0.2.99"] }, live).addresses).toEqual(["192.0.2.21"]);
});

test("our own unit is not foreign, and two foreign ones are not chosen between", () => {
  expect(
    read({
      "/etc/systemd/system/k3s.service": renderUnit({
        name: "k3s.service",
        role: "server",
        binary: "/usr/local/bin/k3s",
      }),
    }),
  ).toBeUndefined();
  expect(() => read({ ...layouts.server1.files, ...layouts.agent1.files })).toThrow(
    "k3s.service and k3s-agent.service",
  );
});

test("what is fixed must agree, and a secret is never shown", () => {
  const flags = {
    "cluster-cidr": ["10.52.0.0/16"],
    "agent-token": ["hunter2"],
    disable: ["traefik,servicelb"],
    debug: ["true"],
  };
  const live = { role: "server", version: "v1.34.0+k3s1", datastore: "sqlite", addresses: [], token: "old", flags };
  const config = { "cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16", disable: ["servicelb", "traefik"] };
  expect(
    disagreements(live, { role: "server", version: "v1.34.0+k3s1", datastore: "etcd", token: "new", config }),
  ).toEqual([
    "k3s:datastore is etcd, but the live value is sqlite",
    "k3s:serverConfig.agent-token is unset, but the live value is a secret",
    "k3s:network.podCidr is 10.42.0.0/16, but the live value is 10.52.0.0/16",
    "k3s:token is not the live token; remove it, and the live one is kept",
  ]);
  expect(flagChanges(flags, config)).toEqual([
    "agent-token: a secret -> unset",
    "cluster-cidr: 10.52.0.0/16 -> 10.42.0.0/16",
    "debug: true -> unset",
  ]);
});
