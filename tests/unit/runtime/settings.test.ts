import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { containerdConfigKind } from "../../../providers/host/runtime/containerd-config";
import {
  containerdCgroupDriver,
  crioDropIn,
  withContainerdCni,
  withoutContainerdCni,
} from "../../../providers/host/runtime/settings";

const NETWORKS = `/srv/a "b" $c\\/net.d`;
const cni = { bin_dir: "/opt/cni/bin", conf_dir: NETWORKS };
const V2 = "io.containerd.grpc.v1.cri";
const V3 = "io.containerd.cri.v1.runtime";

describe("containerd's config.toml", () => {
  test.each([
    ["none", "", { version: 2, plugins: { [V2]: { cni } } }],
    [
      "Debian's",
      `version = 2\r\n[plugins."${V2}".cni]\r\n  bin_dir = "/usr/lib/cni" # a comment\r\n  max_conf_num = 1`,
      { version: 2, plugins: { [V2]: { cni: { ...cni, max_conf_num: 1 } } } },
    ],
    ["Docker's", 'disabled_plugins = ["cri"]\n', { disabled_plugins: [], version: 2, plugins: { [V2]: { cni } } }],
    ["version 1", "[plugins.cri]\nenable_selinux = true\n", { plugins: { cri: { enable_selinux: true, cni } } }],
    [
      "version 3",
      `version = 3\n[plugins.'${V3}'.cni]\nbin_dir = ''\nbin_dirs = ['/usr/lib/cni']\n`,
      { version: 3, plugins: { [V3]: { cni: { ...cni, bin_dir: "", bin_dirs: ["/opt/cni/bin", "/usr/lib/cni"] } } } },
    ],
  ])("%s gets the CNI directories, once", (_title, text, expected) => {
    const edited = withContainerdCni(text, NETWORKS);
    expect(parse(edited)).toEqual(expected);
    expect(withContainerdCni(edited, NETWORKS)).toBe(edited);
  });

  test("keeps its bytes when it is right already", () => {
    const text = `# Mine.\nversion=2\n[plugins."${V2}".cni]\nconf_dir='/etc/cni/net.d'\nbin_dir='/opt/cni/bin'`;
    expect(withContainerdCni(text, "/etc/cni/net.d")).toBe(text);
  });

  test("keeps whole numbers and fractions apart", () => {
    expect(withContainerdCni("version = 2\nthreshold = 1.0\nscore = 0", NETWORKS)).toMatch(/= 1\.0\nscore = 0\n/);
  });

  test.each([
    [`version = 2\n[plugins."${V2}".containerd.runtimes.runc.options]\nSystemdCgroup = true`, "systemd"],
    [`version = 3\n[plugins."${V3}".containerd.runtimes.runc.options]\nSystemdCgroup = false`, "cgroupfs"],
    [
      `version = 3\n[plugins."${V3}".containerd]\ndefault_runtime_name = "crun"\nruntimes.crun.options.SystemdCgroup = true`,
      "systemd",
    ],
    ["version = 2", "cgroupfs"],
  ])("gives the cgroup driver of its default runtime (%#)", (dump, driver) => {
    expect(containerdCgroupDriver(dump)).toBe(driver);
  });
});

describe("undo of that edit", () => {
  const path = "/etc/containerd/config.toml";
  const original = `# Größe\nversion = 2\ndisabled_plugins = ["${V2}"]\n[plugins."${V2}".cni]\nbin_dir = "/usr/lib/cni"\n`;
  const found = (text) => ({ realPath: path, mode: "644", text: Buffer.from(text).toString("latin1") });
  const repair = (now, saved?) =>
    containerdConfigKind.change(path, { networks: NETWORKS, service: "c" }, now, saved, {}).saved;
  const undo = (text, saved) => String(containerdConfigKind.undo(path, found(text), saved, {}).script);
  const writtenBy = (script) => Buffer.from(/printf %s '?([\w+/=]+)/.exec(script)[1], "base64").toString();
  const ours = withContainerdCni(original, NETWORKS);
  const gpu = `\n[plugins."${V2}".containerd]\ndefault_runtime_name = "gpu"\n`;

  test("gives the original bytes back", () => {
    expect(writtenBy(undo(ours, repair(found(original))))).toBe(original);
  });

  test("keeps what the owner has added, also after a repair", () => {
    const first = repair(found(original));
    const drifted = ours.replace("/opt/cni/bin", "/elsewhere") + gpu;
    const scripts = [
      undo(ours + gpu, first),
      undo(withContainerdCni(drifted, NETWORKS), repair(found(drifted), first)),
    ];
    for (const script of scripts) expect(parse(writtenBy(script))).toEqual(parse(original + gpu));
  });

  test("removes a file that we created", () => {
    expect(undo(withContainerdCni("", NETWORKS), repair({ realPath: path, text: "" }))).toMatch(`rm -f ${path}\n`);
  });
});

test("CRI-O's drop-in names both directories", () => {
  expect(parse(crioDropIn(NETWORKS))).toEqual({
    crio: { network: { network_dir: NETWORKS, plugin_dirs: ["/opt/cni/bin"] } },
  });
});

test("containerd's file comes back to the byte after someone has edited only our keys", () => {
  const original = `# The owner's comment.\nversion = 2\n[plugins."${V2}".cni]\nbin_dir = "/usr/lib/cni"\n`;
  const edited = withContainerdCni(original, "/networks").replace("/opt/cni/bin", "/elsewhere");
  expect(withoutContainerdCni(edited, original)).toBe(original);
});
