// What servers and agents have in common: their Node, and what k3s does to the machine.
import { NAT_ADDRESS } from "../host/image";
import { issueLeaf, kubeconfig } from "./certificates";
import { MEMBER_ADDRESS, MEMBER_NAME } from "./controllers";
import type { Datastore, NodeObject } from "./datastore";
import { minorOf } from "./datastore";
import { Exit } from "./log";
import { isReady, setCondition, touch } from "./nodes";
import type { K3sProcess } from "./process";

export const BALANCER_URL = "https://127.0.0.1:6444";

const SYSCTLS = {
  "net/ipv4/conf/all/forwarding": "1",
  "net/ipv4/conf/default/forwarding": "1",
  "net/bridge/bridge-nf-call-iptables": "1",
  "vm/overcommit_memory": "1",
  "vm/panic_on_oom": "0",
  "kernel/panic": "10",
  "kernel/panic_on_oops": "1",
};

const usesFlannel = ({ settings }: K3sProcess): boolean => settings["flannel-backend"] !== "none";

function setUpMachine(k3s: K3sProcess, { identity }: Datastore): void {
  const { files, kernel } = k3s.host;
  if (!files.stat("/dev/kmsg")) throw new Exit("kubelet exited: open /dev/kmsg: no such file or directory", "error");
  for (const name of ["overlay", "nf_conntrack", "br_netfilter"]) kernel.loadModule(name);
  for (const [key, value] of Object.entries(SYSCTLS)) kernel.setSysctl(key, value);
  for (const path of [
    `${k3s.dataDir}/agent/pod-manifests`,
    "/run/k3s/containerd",
    "/var/lib/kubelet/pods",
    "/var/log/pods",
  ])
    files.makeDirectories(path);

  const leaf = issueLeaf(identity, `system:node:${k3s.nodeName}`);
  const url = k3s.role === "server" ? `https://127.0.0.1:${k3s.port}` : BALANCER_URL;
  files.put(`${k3s.dataDir}/agent/client-kubelet.crt`, leaf, 0o600);
  files.put(`${k3s.dataDir}/agent/kubelet.kubeconfig`, kubeconfig(url, identity, leaf), 0o600);
  if (!usesFlannel(k3s)) return;
  files.put("/run/flannel/subnet.env", `FLANNEL_NETWORK=${k3s.settings["cluster-cidr"]}\n`);
  files.makeDirectories("/var/lib/cni");
  if (k3s.settings["flannel-backend"] === "vxlan") kernel.links.add("flannel.1");
  kernel.rules.add(":FLANNEL-FWD - [0:0]").add("-A FORWARD -j FLANNEL-FWD");
}

function labelsOf({ flags, role, version, member, nodeName }: K3sProcess): Record<string, string> {
  const given = flags.list("node-label").map((label) => label.split("="));
  const reserved = given.find(([key = ""]) =>
    /^(?!(.*\.)?(kubelet|node)\.kubernetes\.io\/)(.*\.)?(kubernetes|k8s)\.io\//.test(key),
  );
  if (reserved)
    throw new Exit(`kubelet exited: unknown reserved label ${reserved[0]} specified with --node-labels`, "error");
  const roles = role === "agent" ? [] : ["control-plane", member && "etcd", minorOf(version) <= 33 && "master"];
  return Object.fromEntries([
    ["kubernetes.io/hostname", nodeName],
    ["node.kubernetes.io/instance-type", "k3s"],
    ...given,
    ...roles.filter(Boolean).map((name) => [`node-role.kubernetes.io/${name}`, "true"]),
  ]);
}

export const UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized";

/** Taints count only here, at the first registration. */
function newNode({ nodeName, flags }: K3sProcess): NodeObject {
  const taints = flags.list("node-taint").map((text) => {
    const [, key = "", value, effect = ""] = /^([^=:]+)(?:=([^:]*))?:(.+)$/.exec(text) ?? [];
    return { key, ...(value && { value }), effect };
  });
  if (flags.list("kubelet-arg").includes("cloud-provider=external"))
    taints.push({ key: UNINITIALIZED, value: "true", effect: "NoSchedule" });
  return {
    metadata: { name: nodeName, resourceVersion: "", labels: {}, annotations: {} },
    spec: taints.length > 0 ? { taints } : {},
    status: { conditions: [], addresses: [], nodeInfo: { kubeletVersion: "" } },
  };
}

/** The time has whole seconds, as in Kubernetes, so a quick restart may leave it as it was. */
function reportStatus(k3s: K3sProcess, datastore: Datastore, node: NodeObject): void {
  const ready = usesFlannel(k3s);
  setCondition(datastore, node, {
    type: "Ready",
    status: ready ? "True" : "False",
    message: ready
      ? "kubelet is posting ready status"
      : "container runtime network not ready: cni plugin not initialized",
    lastHeartbeatTime: `${new Date().toISOString().slice(0, 19)}Z`,
  });
}

/** flannel takes the default route's interface unless it is told another, whatever `node-ip` says. */
function flannelAddress({ flags, host }: K3sProcess): string {
  return host.hardware.nat && flags.list("flannel-iface")[0] !== "eth0" ? NAT_ADDRESS : host.address;
}

export function register(k3s: K3sProcess, datastore: Datastore): void {
  const { member, nodeName, address, version } = k3s;
  setUpMachine(k3s, datastore);
  const labels = labelsOf(k3s);
  const node = (datastore.objects.nodes[nodeName] ??= newNode(k3s));
  Object.assign(node.metadata.labels, labels);
  if (member) Object.assign(node.metadata.annotations, { [MEMBER_NAME]: member.name, [MEMBER_ADDRESS]: address });
  if (member) setCondition(datastore, node, { type: "EtcdIsVoter", status: "True" });
  if (usesFlannel(k3s)) node.metadata.annotations["flannel.alpha.coreos.com/public-ip"] = flannelAddress(k3s);
  node.status.addresses = [{ type: "InternalIP", address }];
  node.status.nodeInfo.kubeletVersion = version;
  reportStatus(k3s, datastore, node);
  touch(datastore, node);
  renewLease(k3s, datastore);
}

/** A kubelet whose Node has been deleted does not register again until it restarts. */
export function renewLease(k3s: K3sProcess, datastore: Datastore): void {
  const node = datastore.objects.nodes[k3s.nodeName];
  k3s.registeredIn = datastore;
  if (!node) return;
  datastore.objects.leases[k3s.nodeName] = Date.now();
  if (!isReady(node) && usesFlannel(k3s)) reportStatus(k3s, datastore, node);
}
