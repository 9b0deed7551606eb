// `kubectl drain`.
import { pass } from "../clock";
import type { Call, Options } from "../shell/command";
import { asLines, NotModelled } from "../shell/command";
import { placePods } from "./controllers";
import type { Datastore, Pod } from "./datastore";
import { patchNode } from "./nodes";

const CONSENTS: [option: string, what: string, applies: (pod: Pod) => boolean][] = [
  [
    "ignore-daemonsets",
    "DaemonSet-managed Pods (use --ignore-daemonsets to ignore)",
    (pod) => pod.owner === "DaemonSet",
  ],
  ["force", "Pods that declare no controller (use --force to override)", (pod) => pod.owner === "none"],
  [
    "delete-emptydir-data",
    "Pods with local storage (use --delete-emptydir-data to override)",
    (pod) => pod.owner !== "DaemonSet" && pod.emptyDir === true,
  ],
];

function refusals(pods: Pod[], options: Options): string[] {
  return CONSENTS.flatMap(([option, what, applies]) => {
    const names = pods.filter(applies).map(({ namespace, name }) => `${namespace}/${name}`);
    return options.has(option) || names.length === 0 ? [] : `cannot delete ${what}: ${names.join(", ")}`;
  });
}

export function drain({ host, out, err }: Call, datastore: Datastore, nodeName: string, options: Options): number {
  const { objects } = datastore;
  patchNode(host.network, datastore, nodeName, { spec: { unschedulable: true } });
  // Pods have no labels here.
  const pods = options.has("pod-selector") ? [] : objects.pods.filter(({ node }) => node === nodeName);
  const refused = refusals(pods, options);
  if (refused.length > 0) {
    err(asLines([`error: unable to drain node "${nodeName}", continuing command...`, ...refused]));
    return 1;
  }

  const isHeld = ({ namespace, name }: Pod): boolean =>
    objects.budgets.some(
      (one) => one.namespace === namespace && one.pods.includes(name) && one.disruptionsAllowed === 0,
    );
  const evictable = pods.filter(({ owner }) => owner !== "DaemonSet");
  const evicted = evictable.filter((pod) => !isHeld(pod));
  objects.pods = objects.pods.filter((pod) => !evicted.includes(pod) || pod.owner !== "none");
  for (const pod of evicted) pod.node = undefined;
  placePods(datastore);

  const held = evictable.filter(isHeld);
  if (held.length === 0) {
    host.network.record(nodeName, "drained");
    out(`node/${nodeName} drained\n`);
    return 0;
  }
  const seconds = Number.parseInt(options.get("timeout") ?? "0");
  if (!seconds) throw new NotModelled("a drain that never ends");
  pass(seconds * 1000);
  const cause = "Cannot evict pod as it would violate the pod's disruption budget.";
  err(
    asLines(
      held.map((pod) => `error when evicting pods/"${pod.name}" -n "${pod.namespace}" (will retry after 5s): ${cause}`),
    ),
  );
  err(`error: unable to drain node "${nodeName}": global timeout reached: ${seconds}s\n`);
  return 1;
}
