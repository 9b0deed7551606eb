// What journeys use in place of the addons' own images, charts and manifests, which the lab cannot have.
import { createHash } from "node:crypto";
import { copyFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Lab } from "../../lab/harness";
import { orThrow } from "../../lab/harness/process";

export const BUSYBOX = "docker.io/library/busybox:1.37";
export const PLACEHOLDER = "example.com/placeholder:1";
export const GATEWAY = "10.99.0.1";

export const object = (apiVersion: string, kind: string, name: string, namespace?: string, fields = {}) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...fields,
});

export function workload(kind: string, name: string, namespace?: string, container = {}, pod = {}) {
  const containers = [{ name: "main", image: BUSYBOX, command: ["sleep", "86400"], ...container }];
  const template = {
    metadata: { labels: { app: name } },
    spec: { terminationGracePeriodSeconds: 0, containers, ...pod },
  };
  return object("apps/v1", kind, name, namespace, { spec: { selector: { matchLabels: { app: name } }, template } });
}

/** A CRD that takes any fields. */
export function crd(apiVersion: string, kind: string, scope = "Namespaced") {
  const [group, version] = apiVersion.split("/");
  const plural = `${kind.toLowerCase()}${kind.endsWith("s") ? "es" : "s"}`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const spec = {
    group,
    scope,
    names: { kind, plural },
    versions: [{ name: version, served: true, storage: true, schema }],
  };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.${group}`, undefined, { spec });
}

/** A DaemonSet that makes nodes Ready as a CNI does, by writing a network configuration. */
export function cniDaemonSet(name: string, namespace: string) {
  const bridge = {
    type: "bridge",
    bridge: "cni0",
    isDefaultGateway: true,
    ipam: { type: "host-local", subnet: "10.42.0.0/24" },
  };
  const config = JSON.stringify({ cniVersion: "1.0.0", name: "placeholder", plugins: [bridge] });
  const container = {
    name,
    command: ["sh", "-c", 'echo "$0" >/cni/10-placeholder.conflist && exec sleep 86400', config],
    volumeMounts: [{ name: "cni", mountPath: "/cni" }],
  };
  const volumes = [{ name: "cni", hostPath: { path: "/etc/cni/net.d", type: "DirectoryOrCreate" } }];
  return workload("DaemonSet", name, namespace, container, {
    hostNetwork: true,
    tolerations: [{ operator: "Exists" }],
    volumes,
  });
}

async function write(path: string, content: string) {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content);
  return path;
}

const asYaml = (objects: object[]) => objects.map((one) => JSON.stringify(one)).join("\n---\n");

export const saveManifest = (lab: Lab, name: string, objects: object[]) =>
  write(join(lab.scratch, name), asYaml(objects));

export async function serveManifest(lab: Lab, name: string, objects: object[]) {
  await write(join(dirname(lab.mirrorDir), "manifests", name), asYaml(objects));
  return `http://${GATEWAY}/manifests/${name}`;
}

/** Adds a chart to the lab's repository, and gives the repository's URL. `template` is more, in Helm's language. */
export async function serveChart(lab: Lab, name: string, version: string, objects: object[], template = "") {
  const folder = join(lab.scratch, `${name}-${version}`);
  await write(join(folder, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name, version }));
  await write(join(folder, "templates/all.yaml"), `${asYaml(objects)}\n---\n${template}`);
  const script =
    'helm=$K3S_LAB_CACHE/helm/bin/helm; "$helm" package "$1" --destination "$2" && "$helm" repo index "$2"';
  await orThrow("packing a chart", lab.run("sh", "-c", script, "-", folder, join(dirname(lab.mirrorDir), "charts")));
  return `http://${GATEWAY}/charts`;
}

export async function coreDnsBinary(lab: Lab) {
  return `${(await lab.run("printenv", "K3S_LAB_CACHE")).stdout.trim()}/coredns/bin/coredns`;
}

// By its arguments it is kube-vip, the DNS cache or CoreDNS. The last two run the real CoreDNS.
const entryPoint = (server: string) => `
hold() {
  /busybox ip address add "$1/32" dev "$2"
  trap "/busybox ip address del $1/32 dev $2; exit" TERM
  shift 2
  "$@" & wait
}
case $1 in
manager) hold "$address" eth0 /busybox sleep 86400 ;;
-localip) hold "$2" lo /coredns -conf "$4" ;;
*) KUBERNETES_SERVICE_HOST=${server} KUBERNETES_SERVICE_PORT=6443 exec /coredns "$@" ;;
esac`;

/** Leaves the image PLACEHOLDER where the node's k3s imports it. */
export async function loadPlaceholderImage(lab: Lab, node: string, { coreDns = false } = {}) {
  const folder = join(lab.scratch, "image");
  const inFolder = (script: string) => orThrow("packing an image", lab.run("sh", "-ec", script, { cwd: folder }));
  await write(join(folder, "root/start"), entryPoint(await lab.address("server1")));
  if (coreDns) await copyFile(await coreDnsBinary(lab), join(folder, "root/coredns"));
  await inFolder('cp "$(command -v busybox)" root && tar -C root -cf layer.tar .');
  const layer = createHash("sha256").update(await readFile(join(folder, "layer.tar")));
  const rootfs = { type: "layers", diff_ids: [`sha256:${layer.digest("hex")}`] };
  const config = { architecture: "amd64", os: "linux", config: { Entrypoint: ["/busybox", "sh", "/start"] }, rootfs };
  await write(join(folder, "config.json"), JSON.stringify(config));
  await write(
    join(folder, "manifest.json"),
    JSON.stringify([{ Config: "config.json", RepoTags: [PLACEHOLDER], Layers: ["layer.tar"] }]),
  );
  await inFolder("tar -cf image.tar manifest.json config.json layer.tar");
  const images = "/var/lib/rancher/k3s/agent/images";
  await lab.exec(node, `mkdir -p ${images} && cat >${images}/placeholder.tar`, {
    stdin: await readFile(join(folder, "image.tar")),
  });
}

/** One field of an object, or "" if either is absent. */
export const fieldOf = (lab: Lab, what: string, path: string) =>
  lab.kubectl("get", ...what.split(" "), "--ignore-not-found", `--output=jsonpath={${path}}`);
