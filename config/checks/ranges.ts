import { isIP } from "node:net";
import { familyOf, overlap, prefixOf } from "../addresses";
import type { ClusterConfig } from "../cluster";
import { argumentOf } from "../flags";
import type { Path, Problem } from "../problems";

const POD_RANGE = ["network", "podCidr"];
const SERVICE_RANGE = ["network", "serviceCidr"];

function checkOverlaps({ network, nodes }: ClusterConfig): Problem[] {
  const ranges = [
    ...network.podCidr.map((range) => ({ range, key: "podCidr" })),
    ...network.serviceCidr.map((range) => ({ range, key: "serviceCidr" })),
  ];
  const clashes = (path: Path, value: string, verb: string, among = ranges): Problem[] =>
    among
      .filter(({ range }) => overlap(range, value))
      .map(({ range, key }) => ({
        path,
        message: `${verb} k3s:network.${key} (${range}); choose another range`,
        restsOn: [["network", key]],
      }));
  const ofNodes = nodes.flatMap(({ name, address, ssh: { host } }) =>
    (address ?? (typeof host === "string" && isIP(host) ? [host] : [])).flatMap((value) =>
      clashes(["nodes", name, address ? "address" : "host"], value, "is inside"),
    ),
  );
  const podRanges = ranges.slice(0, network.podCidr.length);
  return [...network.serviceCidr.flatMap((range) => clashes(SERVICE_RANGE, range, "overlaps", podRanges)), ...ofNodes];
}

function checkFamilies({ network, nodes }: ClusterConfig): Problem[] {
  const families = (values: string[]): string => values.map((value) => `IPv${familyOf(value)}`).join(" then ");
  const wanted = families(network.podCidr);
  const message = `must be ${wanted}, to match k3s:network.podCidr`;
  const restsOn = [POD_RANGE];
  const tooLarge = network.serviceCidr.filter((range) => prefixOf(range) < (familyOf(range) === 4 ? 12 : 108));
  return [
    ...(families(network.serviceCidr) === wanted ? [] : [{ path: SERVICE_RANGE, message, restsOn }]),
    ...tooLarge.map((range) => ({
      path: SERVICE_RANGE,
      message: `${range} is too large; use at most a /12 for IPv4 or a /108 for IPv6`,
    })),
    ...nodes
      .filter(({ address }) => address && families(address) !== wanted)
      .map(({ name }) => ({ path: ["nodes", name, "address"], message, restsOn })),
  ];
}

/** Each node gets one slice of the pod range. Calico hands out blocks on demand, and a user's own CNI is unknown. */
function checkRoom({ network, nodes, serverConfig }: ClusterConfig): Problem[] {
  if (network.cni === "calico" || network.cni === "none") return [];
  const setting = (name: string): string | undefined => argumentOf(serverConfig["kube-controller-manager-arg"], name);
  const restsOn = [
    ["network", "cni"],
    ["serverConfig", "kube-controller-manager-arg"],
  ];
  return network.podCidr.flatMap((range) => {
    const family = familyOf(range);
    const usual = family === 4 ? 24 : 64;
    const slice = Number(setting(`node-cidr-mask-size-ipv${family}`) ?? setting("node-cidr-mask-size") ?? usual);
    const slices = Math.floor(2 ** (slice - prefixOf(range)));
    const addresses = 2 ** ((family === 4 ? 32 : 128) - slice) - 2;
    const problems: Problem[] = [];
    if (slices < nodes.length) {
      const message = `${range} has room for ${slices} nodes at /${slice} each, not ${nodes.length}; use a larger range`;
      problems.push({ path: POD_RANGE, message, restsOn });
    }
    const maxPods = (flags: typeof serverConfig): number => Number(argumentOf(flags["kubelet-arg"], "max-pods") ?? 110);
    const crowded = nodes.find((node) => maxPods(node.flags) > addresses);
    if (crowded) {
      const message =
        `gives each node a /${slice} with ${addresses} addresses, but ${crowded.name} has max-pods ` +
        `${maxPods(crowded.flags)}; lower max-pods, or set node-cidr-mask-size in kube-controller-manager-arg`;
      problems.push({ path: POD_RANGE, message, restsOn });
    }
    return problems;
  });
}

export function checkRanges(cluster: ClusterConfig): Problem[] {
  return [...checkOverlaps(cluster), ...checkFamilies(cluster), ...checkRoom(cluster)];
}
