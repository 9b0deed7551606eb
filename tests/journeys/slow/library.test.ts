import { execFile } from "node:child_process";
import { cp, mkdir, readdir, readFile, rename, writeFile } from "node:fs/promises";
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
const PNPM = "pnpm@12.31.0";
const FIRST_RELEASE = "02a859d";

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
  const url = `git+file://${repository}`;
  const tools = join(lab.scratch, "tools");
  const folderOf = (name: string) => join(lab.scratch, name);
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

  async function initWithNpm(name: string, source: string) {
    const folder = folderOf(name);
    await mkdir(folder);
    await shell(folder, "npm", "install", ...QUIETLY, "--prefix", ".", "--allow-git=root", source);
    await shell(folder, "npx", "--no-install", "k3s-pulumi", "init");
    await shell(folder, "npm", "install", ...QUIETLY);
  }

  async function initWithPnpm(name: string, ...source: string[]) {
    // With the user's cache, `dlx` would run what an earlier test had at the same path.
    const pnpm = [`XDG_CACHE_HOME=${join(tools, "cache")}`, join(tools, "node_modules/.bin/pnpm")];
    await shell(lab.scratch, "env", ...pnpm, "dlx", ...source, "init", name);
    await shell(folderOf(name), "env", ...pnpm, "install");
  }

  async function pulumiNew(name: string, template: string, ...install: string[]) {
    const cwd = folderOf(name);
    await mkdir(cwd);
    await succeeds(lab.run("pulumi", "new", template, "--name", name, "--generate-only", "--yes", { cwd }));
    await shell(cwd, "npm", ...install, ...QUIETLY);
  }

  /** Builds the lab's cluster from a project, does something with it, and destroys it. */
  async function deploy(name: string, meanwhile: (cwd: string) => Promise<void> = async () => undefined) {
    const cwd = folderOf(name);
    await pulumi(cwd, "stack", "init", "lab");
    await writeFile(join(cwd, "Pulumi.lab.yaml"), await readFile(lab.stackFile));
    await change(cwd, "up");
    await lab.exec("server1", "systemctl is-active k3s");
    await meanwhile(cwd);
    await change(cwd, "destroy");
    await expectRestored(lab, blank, ["server1"]);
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
  test("npm and pnpm install it as a tarball and from a git URL, and after pulumi new", async () => {
    blank = await snapshots(lab);
    const hosts = await eachNode(lab.nodes, (node) => lab.address(node));
    await lab.configure(({ version, ssh, artifacts }) => (settings = { version, ssh, artifacts, hosts }));
    const pack = ["pack", "--ignore-scripts", "--silent", "--pack-destination", lab.scratch];
    const [packed] = await Promise.all([
      shell(checkout, "npm", ...pack),
      copyCheckout(repository),
      shell(lab.scratch, "npm", "install", ...QUIETLY, "--prefix", tools, PNPM),
    ]);
    const tarball = join(lab.scratch, packed.trim());
    await Promise.all([
      createProject("packed", tarball),
      initWithNpm("npm-git", url),
      initWithPnpm("pnpm-tarball", tarball),
      initWithPnpm("pnpm-git", `--allow-build=k3s-pulumi@${url}`, url),
      pulumiNew("small", join(repository, "template"), "install", tarball),
      pulumiNew("whole", repository, "ci"),
    ]);
  });

  test("as a library from the tarball, it builds clusters", () => useAsLibrary("packed"));

  test.each(["npm-git", "pnpm-tarball", "pnpm-git"])("the project %s from init builds a cluster", (name) =>
    deploy(name),
  );

  test("pulumi new on the template folder gives the files of init, and an edit of index.ts runs", async () => {
    const files = async (name: string) => (await readdir(folderOf(name))).sort();
    // The other project has been deployed by now.
    expect([...(await files("small")), "Pulumi.lab.yaml"].sort()).toEqual(await files("npm-git"));
    expect(await readdir(join(folderOf("small"), "node_modules/@pulumi"))).not.toContain("proxmoxve");
    await deploy("small", async (cwd) => {
      await writeFile(join(cwd, "index.ts"), 'export const mine: string = "edited";\n', { flag: "a" });
      await change(cwd, "up");
      expect(await pulumi(cwd, "stack", "output", "mine")).toContain("edited");
    });
  });

  test("pulumi new on the repository gives a working project, also with the first release's own files", () =>
    deploy("whole", async (cwd) => {
      for (const file of ["index.ts", "Pulumi.yaml"]) {
        const released = await shell(checkout, "git", "show", `${FIRST_RELEASE}:${file}`);
        await writeFile(join(cwd, file), released.replace("name: k3s-pulumi", "name: whole"));
      }
      await change(cwd, "up", "--expect-no-changes");
    }));
});
