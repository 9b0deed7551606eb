import { describe, expect, test } from "vitest";
import { chooseAddresses, chooseNodeName, identify, parseAddresses } from "../../../providers/host/claim/claim";
import { Machine } from "../../../providers/ssh/machine";

const LISTING = `1: lo    inet 127.0.0.1/8 scope host lo\\       valid_lft forever preferred_lft forever
2: eth0    inet 192.0.2.11/24 brd 192.0.2.255 scope global dynamic eth0\\       valid_lft 86000sec
2: eth0    inet 192.0.2.12/24 scope global secondary eth0\\       valid_lft forever
2: eth0    inet6 2001:db8::77/64 scope global temporary dynamic \\       valid_lft 600sec
2: eth0    inet6 2001:db8::b/64 scope global dynamic mngtmpaddr \\       valid_lft 86000sec
2: eth0    inet6 fe80::1/64 scope link \\       valid_lft forever
3: wg0    inet 10.8.0.2 peer 10.8.0.1/32 scope global wg0\\       valid_lft forever
`;
const wish = { nodeNames: "key", domain: "cluster.local", families: [4] };

test.each([
  ["the one that SSH arrived at", {}, "192.0.2.12", ["192.0.2.12"]],
  ["IPv4 through an IPv6 socket", {}, "::ffff:192.0.2.11", ["192.0.2.11"]],
  ["IPv6 only, reached over IPv4", { families: [6] }, "192.0.2.11", ["2001:db8::b"]],
  ["dual-stack", { families: [4, 6] }, "192.0.2.11", ["192.0.2.11", "2001:db8::b"]],
  ["dual-stack with IPv6 first", { families: [6, 4] }, "2001:db8::b", ["2001:db8::b", "192.0.2.11"]],
  ["reached at a link-local address", { families: [6] }, "fe80::1%eth0", ["2001:db8::b"]],
  ["a named interface", { interface: "wg0" }, "192.0.2.11", ["10.8.0.2"]],
  ["none, on an interface without the family", { interface: "wg0", families: [6] }, "192.0.2.11", [undefined]],
  ["never loopback", {}, "127.0.0.1", [undefined]],
])("the node's address: %s", (_title, more, arrivedAt, expected) => {
  expect(chooseAddresses({ ...wish, ...more }, arrivedAt, parseAddresses(LISTING))).toEqual(expected);
});

test.each([
  ["key", "Web-1", "", "w1"],
  ["hostname", "Web-1", "", "web-1"],
  ["fqdn", "Web-1", "Web-1.Example.COM", "web-1.example.com"],
  ["fqdn", "web-1.example.com", "localhost", "web-1.example.com"],
  ["fqdn", "Web-1", "Web-1", "web-1.node.cluster.local"],
  ["fqdn", "web-1", "localhost.localdomain", "web-1.node.cluster.local"],
])("the node's name by %s, from %s and %s", (nodeNames, hostname, fqdn, expected) => {
  expect(chooseNodeName({ ...wish, nodeNames }, "w1", hostname, fqdn)).toBe(expected);
});

describe("a machine's claim", () => {
  const node = { cluster: "ours", name: "w1", ssh: { host: "192.0.2.11" } };
  const earlier = { cluster: "ours", name: "w1", nodeName: "old-name", addresses: ["192.0.2.12"], reachedAs: "h" };

  function machineWith(claim, hostname = "new-name") {
    const entries = [{ kind: "memo", id: "claim", owners: ["any"], saved: claim }];
    const ledger = claim ? JSON.stringify({ format: 1, machine: "id", entries }) : "";
    const run = async (step) => ({ status: 0, stdout: step === "reading the ledger" ? ledger : LISTING, stderr: "" });
    return new Machine("w1", node.ssh, { arrivedAt: "192.0.2.11", run }, { machineId: "id", hostname });
  }

  test("keeps its name and address when the hostname and the SSH address change", async () => {
    expect(await identify(machineWith(earlier), node, { ...wish, nodeNames: "hostname" })).toMatchObject({
      nodeName: "old-name",
      addresses: ["192.0.2.12"],
    });
  });

  test("follows a new interface or address in the config", async () => {
    const addressesWith = async (more) => (await identify(machineWith(earlier), node, { ...wish, ...more })).addresses;
    expect(await addressesWith({ interface: "wg0" })).toEqual(["10.8.0.2"]);
    expect(await addressesWith({ address: ["192.0.2.11"] })).toEqual(["192.0.2.11"]);
  });

  test("of a blank machine goes to the first cluster of the program that asks", async () => {
    const machine = machineWith(undefined);
    await identify(machine, node, wish);
    await expect(identify(machine, { ...node, cluster: "theirs" }, wish)).rejects.toThrow("in another cluster");
    expect(await identify(machine, node, wish)).toMatchObject({ cluster: "ours" });
  });

  test.each([
    [{ ...earlier, cluster: "theirs" }, {}, "of another stack"],
    [{ ...earlier, name: "w2" }, {}, "already the node w2"],
    [undefined, { nodeNames: "hostname" }, '"no_name" cannot be'],
    [undefined, { interface: "eth9" }, "no IPv4 address on eth9"],
  ])("is refused (%#)", async (claim, more, words) => {
    await expect(identify(machineWith(claim, "No_Name"), node, { ...wish, ...more })).rejects.toThrow(words);
  });
});
