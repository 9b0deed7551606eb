import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createSync } from "tar";
import { afterAll, expect, test } from "vitest";
import { sha256 } from "../../../providers/common/fingerprint";
import { cniPluginsFor } from "../../../providers/host/runtime/cni-archive";

const folder = mkdtempSync(join(tmpdir(), "cni-"));
afterAll(() => rmSync(folder, { recursive: true }));

function publish(version, names, checksum?) {
  const [cwd, file] = [join(folder, `in-${version}`), join(folder, `cni-plugins-linux-arm64-${version}.tgz`)];
  mkdirSync(cwd);
  for (const name of names) writeFileSync(join(cwd, name), `the ${name}`);
  createSync({ file, cwd, gzip: true }, ["."]);
  writeFileSync(`${file}.sha256`, `${checksum ?? sha256(readFileSync(file))}  archive\r\n`);
  return cniPluginsFor({ folder }, version, "aarch64");
}

test("gives the plugins of a release, without its documents", async () => {
  const plugins = await publish("v1.0.0", ["LICENSE", "README.md", "bridge", "host-local"]);
  expect(plugins.map(({ name }) => name)).toEqual(["bridge", "host-local"]);
  expect(plugins[0].sha256).toBe(sha256("the bridge"));
  expect(readFileSync(plugins[0].location, "utf8")).toBe("the bridge");
});

test("refuses an archive that does not match its checksum", async () => {
  await expect(publish("v1.0.1", ["bridge"], "0".repeat(64))).rejects.toThrow("does not match its checksum");
});

test("refuses an archive without plugins, and names the key to check", async () => {
  await expect(publish("v1.0.2", ["LICENSE"])).rejects.toThrow("Check k3s:cniPlugins");
});
