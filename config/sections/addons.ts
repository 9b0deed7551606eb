import * as z from "zod";
import { bool, line, listOf, mapOf, matching, option, optionalSection, secret, section, text } from "../values";
import { abbreviated, addonName, anyMap, lifecycle, pinned, sources, switchable, takeOver } from "./addon-options";
import { dns } from "./dns";
import { network } from "./network";

const ordering = {
  dependsOn: option(listOf(addonName).default([]), "free", "Addons that must be ready first, by name."),
  providesCni: option(
    bool.default(false),
    "free",
    "Marks the addon that makes nodes Ready, with `network.cni: none` or an external CNI.",
  ),
  wait: option(bool.default(true), "free", "Waits until its workloads are ready."),
  ...lifecycle,
};

const manifest = section({
  files: option(sources.default([]), "free", "Files, folders, globs or URLs."),
  objects: option(listOf(anyMap).default([]), "free", "Kubernetes objects, written inline."),
  ...ordering,
});

const chart = section(
  {
    chart: option(line, "free", "The chart's name in `repository`, or a local path, a URL or an `oci://` reference."),
    repository: option(line.optional(), "free", "The chart repository's URL."),
    version: option(text.optional(), "free", "The chart's version. Required with a repository or a registry."),
    username: option(line.optional(), "free", "The user at the repository."),
    password: option(secret.optional(), "free", "That user's password, a secret."),
    release: option(addonName.optional(), "free", "The Helm release's name, if not the key. Changing it reinstalls."),
    namespace: option(addonName.default("default"), "free", "Created if missing. Changing it reinstalls."),
    values: option(anyMap.default({}), "free", "The chart's values."),
    takeOver,
    ...ordering,
  },
  { repo: "use repository", name: "use chart for the chart's name, or release for the release's" },
);

const olm = section({
  version: pinned("v0.46.0"),
  files: option(sources.optional(), "free", "Files or URLs in place of the release's `crds.yaml` and `olm.yaml`."),
  ...lifecycle,
});

const traefik = section({
  values: option(anyMap.optional(), "free", "Values for k3s's Traefik chart."),
});

const consent = matching(
  /^((Namespace|PersistentVolume|CustomResourceDefinition)|PersistentVolumeClaim\/[a-z0-9][-a-z0-9]*)\/[a-z0-9][-a-z0-9.]*$/,
  "Namespace/NAME, PersistentVolumeClaim/NAMESPACE/NAME, PersistentVolume/NAME or CustomResourceDefinition/NAME",
);

/** The keys that `Addons` also takes without a `Cluster`. */
export const addonList = {
  manifests: option(
    mapOf(addonName, abbreviated("files", manifest)).default({}),
    "free",
    "Kubernetes objects by addon name. A path, glob or URL by itself is short for `files`.",
  ),
  charts: option(mapOf(addonName, chart).default({}), "free", "Helm charts by addon name."),
  delete: option(
    listOf(consent).default([]),
    "free",
    "Namespaces, volumes, claims and CRDs to delete, such as `Namespace/shop`. Otherwise they stay when their addon is removed.",
  ),
};

export type AddonList = z.output<z.ZodObject<typeof addonList>>;

const addons = optionalSection({
  ...addonList,
  olm: option(switchable(olm), "free", "The Operator Lifecycle Manager. `true` installs it with the defaults."),
  traefik: option(switchable(traefik).prefault(true), "restarts", "k3s's ingress controller. `false` removes it."),
  servicelb: option(bool.optional(), "restarts", "k3s's load balancer. On unless MetalLB is."),
  localStorage: option(bool.default(true), "restarts", "k3s's local-path volumes."),
  metricsServer: option(bool.default(true), "restarts", "k3s's metrics server."),
});

export const addonSections = {
  network: option(network, "free", "Address ranges, the pod network and announced addresses."),
  dns: option(dns, "restarts", "Name resolution for pods."),
  addons: option(addons, "free", "What runs in the cluster."),
};

export const nodeAddonFields = {
  staticPods: option(
    mapOf(addonName, z.union([anyMap, line])).default({}),
    "free",
    "Pods that this node's kubelet runs by itself, by name: a file, or the Pod written inline.",
  ),
};
