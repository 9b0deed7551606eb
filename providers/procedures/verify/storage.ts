// Whether the default storage class binds a claim.
import * as z from "zod";
import { pollFor } from "../../common/wait";
import { listOf } from "../../kubernetes/objects";
import type { Plan } from "./plan";
import type { Probes } from "./probes";
import { probePod } from "./probes";
import type { Outcome } from "./result";
import { failed, judged, skipped } from "./result";

const BINDING_SECONDS = 60;
const NAME = "storage";

const storageClass = z.object({
  metadata: z.object({
    name: z.string(),
    creationTimestamp: z.string(),
    annotations: z.record(z.string(), z.string()).default({}),
  }),
  provisioner: z.string(),
});
const phased = z.object({ status: z.object({ phase: z.string().optional() }).prefault({}) });
const volume = phased.extend({
  metadata: z.object({ name: z.string() }),
  spec: z.object({ storageClassName: z.string().optional(), claimRef: z.object({}).optional() }),
});

type StorageClass = z.output<typeof storageClass>;

/** The class to make a claim on, or the outcome if none is to be made. Of several defaults, Kubernetes takes the newest. */
export function chooseClass(
  { packaged }: Pick<Plan, "packaged">,
  classes: StorageClass[],
  volumes: z.output<typeof volume>[],
): StorageClass | Outcome {
  const [chosen] = classes
    .filter(({ metadata }) => metadata.annotations["storageclass.kubernetes.io/is-default-class"] === "true")
    .sort((a, b) => b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp));
  if (!chosen && !packaged.includes("local-storage"))
    return skipped("k3s:addons.localStorage is off, and there is no other default storage class");
  if (!chosen)
    return failed("there is no default storage class", "k3s makes local-path the default when a server starts.");

  // Our claim would take such a volume, and giving it back would delete its data or leave it unusable.
  const free = volumes.find(({ spec }) => spec.storageClassName === chosen.metadata.name && !spec.claimRef);
  if (free) return skipped(`a claim on ${chosen.metadata.name} would take your volume ${free.metadata.name}`);
  if (chosen.provisioner !== "kubernetes.io/no-provisioner") return chosen;
  return skipped(`${chosen.metadata.name} has only volumes that are made by hand`);
}

/** Makes the claim, and gives a way to wait for its outcome, so that the other checks run meanwhile. */
export async function claimStorage(plan: Plan, probes: Probes): Promise<() => Promise<Outcome>> {
  const [classes, volumes] = await Promise.all([
    probes.api.get("/apis/storage.k8s.io/v1/storageclasses", listOf(storageClass)),
    probes.api.get("/api/v1/persistentvolumes", listOf(volume)),
  ]);
  const chosen = chooseClass(plan, classes, volumes);
  if ("status" in chosen) return () => Promise.resolve(chosen);

  const { name } = chosen.metadata;
  const spec = { storageClassName: name, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  // Most classes wait for a pod, to know the node. This one is placed by the scheduler, among the nodes that take pods.
  const user = { volumes: [{ name: NAME, persistentVolumeClaim: { claimName: NAME } }], tolerations: [] };
  const refusal = await probes.create(
    { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: NAME }, spec },
    probePod(`${NAME}-user`, probes.image, user),
  );
  const deadline = Date.now() + BINDING_SECONDS * 1000;

  return async () => {
    if (refusal) return failed(`a claim on ${name} is refused`, refusal);
    const isBound = async (): Promise<boolean> =>
      (await probes.get(`/persistentvolumeclaims/${NAME}`, phased)).status.phase === "Bound";
    if (await pollFor((deadline - Date.now()) / 1000, isBound, Boolean)) return judged([], `${name} binds a claim`);
    const warnings = await probes.warnings();
    const cause = warnings.get(NAME) ?? warnings.get(`${NAME}-user`);
    const silent = `Its provisioner, ${chosen.provisioner}, has not answered. Check that it runs.`;
    return failed(`${name} has not bound a claim in ${BINDING_SECONDS} s`, cause ?? silent);
  };
}
