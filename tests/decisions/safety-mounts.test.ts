// Pods' volumes stay mounted when k3s stops, wherever the kubelet keeps them.
import { expect, test } from "vitest";
import { parseMountInfo } from "../../providers/host/os/mounts";
import { blank, succeeds } from "./support";

const TABLE = "/proc/self/mountinfo";
const USERS_OWN = "/srv/data";

const rootDir = (path: string) => ({ serverConfig: { "kubelet-arg": [`root-dir=${path}`] } });

test.each([
  { how: "in its usual place", config: {}, real: "/var/lib/kubelet" },
  { how: "moved by root-dir", config: rootDir("/srv/kubelet"), real: "/srv/kubelet" },
  { how: "moved, and moved back", config: rootDir("/srv/kubelet"), real: "/srv/kubelet", movesBack: true },
  { how: "moved to a link", config: rootDir("/kubelet"), real: "/srv/kubelet", link: "/kubelet" },
  { how: "moved by a link", config: {}, real: "/srv/kubelet", link: "/var/lib/kubelet" },
])("destroy unmounts the pods' volumes and no others, with the kubelet's directory $how", async (row) => {
  const { world, stack, machine } = await blank("cp1", row.config);
  const node = machine("cp1");
  const mount = (path: string) => {
    node.write(`${path}/file`, "");
    node.write(TABLE, `${node.read(TABLE)}30 21 0:40 / ${path} rw - tmpfs tmpfs rw\n`);
  };
  world.define("umount", ({ args }) => {
    const lines = node.read(TABLE).split("\n");
    node.write(TABLE, lines.filter((line) => !line.includes(` ${args.at(-1)} `)).join("\n"));
  });
  mount(USERS_OWN);
  if (row.link) expect(node.sh(`mkdir -p ${row.real}; ln -s ${row.real} ${row.link}`).status).toBe(0);

  await succeeds(stack.up());
  mount(`${row.real}/pods/uid/volumes/token`);
  mount(`${row.real}/plugins/csi/globalmount`);
  if (row.movesBack) await succeeds(stack.set("serverConfig", undefined).up());

  await succeeds(stack.destroy());
  expect(parseMountInfo(node.read(TABLE))).toEqual(["/", USERS_OWN]);
  expect([node.exists(`${row.real}/pods`), node.exists(`${USERS_OWN}/file`)]).toEqual([false, true]);
});
