import { copyFile, mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "vitest";
import { journey } from "../../lab/harness";
import { orThrow } from "../../lab/harness/process";
import { built, saveStack } from "./recording";

journey("a program that uses the library", { servers: 1, spare: 3, k3s: "instant" }, (lab) => {
  test("record", async () => {
    const cwd = join(lab.scratch, "library");
    await mkdir(join(cwd, "node_modules"), { recursive: true });
    await symlink(built, join(cwd, "node_modules/k3s-pulumi"));
    await symlink(join(built, "node_modules/@pulumi"), join(cwd, "node_modules/@pulumi"));
    await copyFile(join(import.meta.dirname, "library.cjs"), join(cwd, "program.cjs"));
    await writeFile(join(cwd, "package.json"), JSON.stringify({ name: "library", main: "program.cjs" }));
    await writeFile(
      join(cwd, "Pulumi.yaml"),
      "name: library\nruntime: { name: nodejs, options: { typescript: false } }",
    );

    const hosts = await Promise.all(lab.nodes.map((node) => lab.address(node)));
    let settings;
    await lab.configure(({ version, ssh, artifacts }) => (settings = { version, ssh, artifacts, hosts }));
    await orThrow("stack init", lab.pulumi("stack", "init", "lab", { cwd }));
    await orThrow("config set", lab.pulumi("config", "set", "lab", "--plaintext", JSON.stringify(settings), { cwd }));
    await lab.up({ cwd });
    await saveStack(lab, "library", cwd, ["program.cjs"]);
  });
});
