// A cluster that k3s-pulumi did not install.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import type { Lab } from "../../lab/harness";
import { eventually } from "../../lab/harness";
import { deployment } from "./cluster";

export const kubectlOnServer = (lab: Lab, args: string, stdin?: string) =>
  lab.exec("server1", `HOME=/tmp k3s kubectl ${args}`, { stdin });

/** Installs each of the lab's nodes in its layout, and starts one pod on each. */
export async function installByHand(
  lab: Lab,
  layouts: Record<string, { unit: string; files: Record<string, string> }>,
  version: string,
) {
  const asset = (name: string) => readFile(join(lab.mirrorDir, version, name));
  const install = async (node: string) => {
    const write = (path: string, stdin: string | Buffer, mode = "644") =>
      lab.exec(node, `install -D -m ${mode} /dev/null ${path} && cat >${path}`, { stdin });
    const { unit, files } = layouts[node];
    await write("/usr/local/bin/k3s", await asset("k3s"), "755");
    await write("/var/lib/rancher/k3s/agent/images/images.tar.zst", await asset("k3s-airgap-images-amd64.tar.zst"));
    for (const [path, text] of Object.entries(files))
      await write(path, text, path.endsWith("rc.local") ? "755" : "644");
    await lab.exec(
      node,
      `ln -s k3s /usr/local/bin/kubectl; mount --make-rshared /; ln -s /dev/console /dev/kmsg
timeout 240 systemctl enable --now ${unit}`,
    );
  };
  await install("server1");
  await Promise.all(lab.nodes.filter((node) => node !== "server1").map(install));

  const {
    spec: { replicas, ...spec },
    ...rest
  } = deployment("everywhere", 1);
  await kubectlOnServer(lab, "apply -f -", JSON.stringify({ ...rest, kind: "DaemonSet", spec }));
  await eventually(async () =>
    expect(await kubectlOnServer(lab, "get daemonset everywhere -o jsonpath={.status.numberReady}")).toBe(
      String(lab.nodes.length),
    ),
  );
}

/** What stays the same while the cluster lives on and no pod restarts. */
export async function lifeOf(lab: Lab) {
  const container = "{.status.containerStatuses[0].containerID} {.status.containerStatuses[0].restartCount}";
  return {
    uid: await kubectlOnServer(lab, "get namespace kube-system -o jsonpath={.metadata.uid}"),
    pods: await kubectlOnServer(lab, `get pods -o jsonpath='{range .items[*]}${container}{"\\n"}{end}'`),
    token: await lab.exec("server1", "cat /var/lib/rancher/k3s/server/token"),
  };
}
