import { expect, test } from "vitest";
import { eventually, type Lab } from "../../lab/harness";
import { eachNode } from "../support/cluster";
import { flavourSuite } from "../support/flavours";

const OWN_ZONE = `<?xml version="1.0" encoding="utf-8"?>
<!-- The owner's own words. -->
<zone><service name="ssh"/><port port="10250" protocol="tcp"/></zone>
`;

const FIREWALLD_RULES = "firewall-cmd --list-all-zones; firewall-cmd --permanent --list-all-zones";
const RULES = { server1: FIREWALLD_RULES, server2: "ufw status verbose", server3: FIREWALLD_RULES };
const LINKS = ["cni0", "flannel.1", "other0"];

const rules = (lab: Lab) => eachNode(lab.nodes, (node) => lab.exec(node, RULES[node]));

/** With nothing listening, a port that the firewall lets through refuses the connection. */
async function letsIn(lab: Lab, node: string, port: number) {
  const { code, output } = await lab.run(
    "timeout",
    "2",
    "bash",
    "-c",
    `: </dev/tcp/${await lab.address(node)}/${port}`,
  );
  return code === 0 || output.includes("Connection refused");
}

async function unmanagedLinks(lab: Lab) {
  const states = await lab.exec("server1", "nmcli --terse --fields DEVICE,STATE device");
  return ["eth0", ...LINKS].filter((link) => states.includes(`${link}:unmanaged`));
}

/** NetworkManager takes no notice of another program's link until that has an address. */
function addLinks(lab: Lab) {
  const add = (link: string, index: number) =>
    `ip link add ${link} up type bridge && ip address add 192.0.2.${index + 1}/32 dev ${link}`;
  return lab.exec("server1", LINKS.map(add).join(" && "));
}

const deleteLinks = (lab: Lab) => lab.exec("server1", LINKS.map((link) => `ip link delete ${link}`).join(" && "));

let before: Record<string, string>;

flavourSuite("firewalld, ufw and NetworkManager", {
  nodes: {
    server1: { flavour: "firewalld+network-manager" },
    server2: { flavour: "ufw" },
    server3: { flavour: "firewalld+network-manager" },
  },
  // The servers' range leaves out the gateway, from which the test connects.
  configure: (config) => (config.prep = { firewallSources: String(config.nodes.server1.host).replace(/\d+$/, "0/24") }),

  beforeInstall(lab) {
    test("the firewalls keep the cluster's ports shut", async () => {
      await eachNode(["server1", "server3"], (node) => lab.exec(node, "systemctl start firewalld NetworkManager"));
      await lab.exec("server3", "cat >/etc/firewalld/zones/public.xml && firewall-cmd --reload", { stdin: OWN_ZONE });
      before = await rules(lab);
      for (const node of ["server1", "server2"]) expect(await letsIn(lab, node, 6443)).toBe(false);
    });
  },

  whileInstalled(lab) {
    test("the API is open to all, and etcd only to the nodes", async () => {
      await eachNode(["server1", "server2"], async (node) => {
        expect([await letsIn(lab, node, 6443), await letsIn(lab, node, 2380)]).toEqual([true, false]);
        const connect = `timeout 2 bash -c ': </dev/tcp/${await lab.address(node)}/2380' 2>&1 && echo connected || :`;
        expect(await lab.exec("server3", connect)).toMatch(/connected|Connection refused/);
      });
    });

    test("a rule that was taken out of the running firewalld is drift", async () => {
      await lab.exec("server1", "firewall-cmd --zone=trusted --remove-source=10.42.0.0/16");
      expect((await lab.up("--refresh", "--diff")).output).toContain("firewalld lacks trusted source=10.42.0.0/16");
      await lab.exec("server1", "firewall-cmd --zone=trusted --query-source=10.42.0.0/16");
    });

    test("NetworkManager leaves the CNI's links alone, and those that its owner listed", async () => {
      await addLinks(lab);
      await eventually(async () => expect(await unmanagedLinks(lab)).toEqual(["eth0", "cni0", "flannel.1"]), {
        timeout: 10_000,
      });
      await deleteLinks(lab);
    });
  },

  afterDestroy(lab) {
    test("the rules are as before, and NetworkManager takes every link again", async () => {
      expect(await rules(lab)).toEqual(before);
      await addLinks(lab);
      await eventually(async () => expect(await unmanagedLinks(lab)).toEqual(["eth0"]), { timeout: 10_000 });
    });

    test("destroy takes the rules out of a firewalld that was stopped, and keeps a rule that its owner added", async () => {
      await lab.configure((config) => (config.nodes = { server1: config.nodes.server1 }));
      await deleteLinks(lab);
      await lab.up();
      await lab.exec("server1", "firewall-cmd --permanent --add-port=8080/tcp && systemctl stop firewalld");
      await lab.destroy();
      const look = "--list-ports --list-rich-rules".split(" ").map((option) => `firewall-offline-cmd ${option}`);
      expect((await lab.exec("server1", `${look.join("; ")}; ls /etc/firewalld/zones`)).split(/\s+/)).toEqual([
        "8080/tcp",
        "public.xml",
        "public.xml.old",
        "",
      ]);
    });
  },
});
