import { execFile } from "node:child_process";
import { cp, mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { checkout } from "../../lab/harness/process";
import { eachNode, expectRestored, snapshots, succeeds } from "../support/cluster";

/** Outside the lab's network, since npm needs its registry. None of these knows a node's address. */
const shell = async (cwd: string, command: string, ...args: string[]) =>
  (await promisify(execFile)(command, args, { cwd })).stdout;
const QUIETLY = ["--no-audit", "--no-fund", "--prefer-offline"];

/** Makes a repository of the checkout as it is now, with what is not committed. */
async function copyCheckout(repository: string) {
  const paths = await shell(checkout, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const path of paths.split("\0").filter(Boolean)) await cp(join(checkout, path), join(repository, path));
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  await shell(repository, "git", "init", "-q");
  await shell(repository, "git", "add", ".");
  await shell(repository, "git", ...author, "commit", "-qm", "test");
}

journey("the package in someone else's project", { servers: 1, spare: 4, k3s: "instant" }, (lab) => {
  const repository = join(lab.scratch, "repository");
  const fromTemplate = join(lab.scratch, "mine");
  const pulumi = (cwd: string, ...args: string[]) => succeeds(lab.pulumi(...args, { cwd }));
  const change = (cwd: string, ...args: string[]) => pulumi(cwd, ...args, "--yes", "--skip-preview");
  let [blank, settings] = [];

  async function createProject(name: string, specifier: string) {
    const folder = join(lab.scratch, name);
    await cp(join(import.meta.dirname, "../fixtures/library"), folder, { recursive: true });
    await writeFile(join(folder, "package.json"), JSON.stringify({ name, main: "index.js" }));
    await writeFile(
      join(folder, "Pulumi.yaml"),
      `name: ${name}\nruntime: { name: nodejs, options: { typescript: false } }\n`,
    );
    await shell(folder, "npm", "install", ...QUIETLY, specifier);
  }

  async function createFromTemplate() {
    await mkdir(fromTemplate);
    const words = ["pulumi", "new", repository, "--name", "mine", "--generate-only", "--yes"];
    await succeeds(lab.run(...words, { cwd: fromTemplate }));
    await shell(fromTemplate, "npm", "ci", ...QUIETLY);
  }

  async function useAsLibrary(name: string) {
    const [folder, moved] = [join(lab.scratch, name), join(lab.scratch, `${name} moved`)];
    await pulumi(folder, "stack", "init", "lab");
    await pulumi(folder, "config", "set", "lab", "--plaintext", JSON.stringify(settings));

    await change(folder, "up");
    const endpoints = JSON.parse((await lab.pulumi("stack", "output", "endpoints", "--json", { cwd: folder })).stdout);
    expect(endpoints).toEqual(["spare1", "spare2", "server1"].map((node) => `https://${settings.hosts[node]}:6443`));
    expect(await lab.exec("server1", "k3s kubectl get nodes -o json")).toContain("lone-agent");
    expect(await lab.exec("spare1", "cat /var/lib/rancher/k3s/server/token")).toContain(":from-an-output");
    expect(await lab.exec("spare4", "cat /proc/sys/net/core/somaxconn; ls /usr/local/bin")).toBe("5000\n");
    expect(await shell(folder, "node_modules/.bin/k3s-pulumi", "--help")).toContain("snapshot");

    await rename(folder, moved);
    await change(moved, "refresh", "--expect-no-changes");
    await change(moved, "up", "--expect-no-changes");
    await change(moved, "destroy");
    await expectRestored(lab, blank);
  }

  // Side by side, because these installs take most of the journey's time.
  test("npm installs it as a tarball, from a git URL, and after pulumi new", async () => {
    blank = await snapshots(lab);
    const hosts = await eachNode(lab.nodes, (node) => lab.address(node));
    await lab.configure(({ version, ssh, artifacts }) => (settings = { version, ssh, artifacts, hosts }));
    const pack = ["pack", "--ignore-scripts", "--silent", "--pack-destination", lab.scratch];
    const [tarball] = await Promise.all([shell(checkout, "npm", ...pack), copyCheckout(repository)]);
    await Promise.all([
      createProject("packed", join(lab.scratch, tarball.trim())),
      createProject("cloned", `git+file://${repository}`),
      createFromTemplate(),
    ]);
  });

  test("from the tarball of npm pack, it builds clusters", () => useAsLibrary("packed"));

  test("from a git URL, it builds clusters", () => useAsLibrary("cloned"));

  test("pulumi new on the repository gives a working project", async () => {
    const cwd = fromTemplate;
    await pulumi(cwd, "stack", "init", "lab");
    await writeFile(join(cwd, "Pulumi.lab.yaml"), await readFile(lab.stackFile));
    await change(cwd, "up");
    await lab.exec("server1", "systemctl is-active k3s");
    await change(cwd, "destroy");
    await expectRestored(lab, blank, ["server1"]);
  });
});
