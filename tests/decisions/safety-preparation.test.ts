import * as pulumi from "@pulumi/pulumi";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Cluster } from "../../components";
import { hookCall, runHook } from "../../providers/procedures/node/hook";
import { runScript } from "../memory/shell/interpreter";
import { blank, fails, running, succeeds } from "./support";

describe("hooks", () => {
  const hooks = { beforeInstall: "echo before >>/var/hooks", afterInstall: "echo after >>/var/hooks" };

  /** The model has no command plugin, so this calls the hooks that a run has created or updated. */
  async function up({ world, stack }, options = {}) {
    const { steps } = await succeeds(stack.up(options));
    const labels = steps.flatMap((step) => /^(?:create|update) (Command .*)/.exec(step)?.[1] ?? []);
    for (const { inputs } of labels.map((label) => stack.resource(label)))
      await runHook(inputs.create, hookCall.parse(JSON.parse(inputs.stdin)));
    await world.endRun();
    return labels;
  }

  async function rebuilt() {
    const scene = await blank("cp1 w1", { hooks });
    // The hook's text is the last argument of `timeout … sh -e FILE`.
    scene.world.define("timeout", ({ args, host, run }) =>
      args[0] === "-k"
        ? runScript(host, host.files.read(args.at(-1))).status
        : run(args.slice(args[0] === "-s" ? 3 : 1)),
    );
    await up(scene);
    const { hostKey } = scene.machine("w1");
    scene.machine("w1").wipe();
    Object.assign(scene.machine("w1").host, { hostKey });
    return scene;
  }

  test("run again on a machine that was rebuilt with its host key, and on no other", async () => {
    const scene = await rebuilt();
    expect(await up(scene, { refresh: true })).toEqual(["Command k3s-w1-beforeInstall", "Command k3s-w1-afterInstall"]);
    for (const name of ["cp1", "w1"]) expect(scene.machine(name).read("/var/hooks")).toBe("before\nafter\n");
    expect(await up(scene, { refresh: true })).toEqual([]);
  });

  test("run there even if the run that claimed it was killed", async () => {
    const scene = await rebuilt();
    scene.world.inject({ how: "kill", machine: "w1", step: "writing the ledger", when: "after" });
    await fails(scene.stack.up({ refresh: true }));
    await up(scene, { refresh: true });
    expect(scene.machine("w1").read("/var/hooks")).toBe("before\nafter\n");
  });

  test("are left alone on a node whose ledger and state have no id", async () => {
    const { stack, machine } = await running("cp1", { hooks });
    const path = "/var/lib/k3s-pulumi/ledger.json";
    const ledger = JSON.parse(machine("cp1").read(path));
    const entries = ledger.entries.filter(({ id }) => id !== "ledger-id");
    machine("cp1").write(path, JSON.stringify({ ...ledger, entries }));
    delete stack.resource("Claim k3s-cp1").outputs.ledgerId;
    for (const { inputs } of stack.state.filter(({ label }) => label.startsWith("Command")))
      inputs.stdin = inputs.stdin.replace(/,"ledgerId":"[^"]+"/, "");

    expect((await succeeds(stack.preview())).steps).toEqual([]);
    expect((await succeeds(stack.up({ refresh: true }))).steps).toEqual([]);
    expect((await succeeds(stack.up({ replace: ["Claim k3s-cp1"] }))).steps.join()).not.toContain("Command");
  });
});

describe("a file of the user's", () => {
  test("is refused on the node at a path that only the node shows to be ours", async () => {
    const { stack, machine } = await running("cp1");
    const path = "/etc/sysctl.d/00-k3s-pulumi.conf";
    const ours = machine("cp1").read(path);
    expect(ours).toContain("somaxconn");
    await fails(stack.set("prep.files", [{ path, content: "mine" }]).up(), `${path} is in k3s:prep.files`);
    expect(machine("cp1").read(path)).toBe(ours);
    await succeeds(stack.set("prep.files", undefined).up());
  });

  test("can take the place of k3s:registries in one edit, and give it back", async () => {
    const registries = { mirrors: { "docker.io": { endpoint: ["https://mirror.example.com"] } } };
    const path = "/etc/rancher/k3s/registries.yaml";
    const { stack, machine } = await running("cp1", { registries });
    await succeeds(
      stack
        .set("registries", undefined)
        .set("prep.files", [{ path, content: "{}" }])
        .up(),
    );
    expect(machine("cp1").read(path)).toBe("{}");
    await succeeds(stack.set("registries", registries).set("prep.files", undefined).up());
    expect(machine("cp1").read(path)).toContain("mirror.example.com");
  });

  test.each([
    { file: {}, secretArgs: ["prep"], warnings: 1 },
    { file: { content: "output" }, secretArgs: [], warnings: 1 },
    { file: { secret: true }, secretArgs: ["prep"], warnings: 0 },
    { file: { mode: "0644" }, secretArgs: ["prep"], warnings: 0 },
    { file: {}, secretArgs: ["nodes"], warnings: 0 },
  ])("$file with secrets in $secretArgs gives $warnings warnings", async ({ file, secretArgs, warnings }) => {
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const { stack } = await blank("cp1 w1", {}, (config) => {
      const files = [{ path: "/etc/key", ...file, content: file.content ? pulumi.secret("key") : "key" }];
      new Cluster("k3s", { ...config, prep: { files } }, { secretArgs });
    });
    await succeeds(stack.preview());
    expect(warn.mock.calls.filter(([text]) => text.includes("/etc/key may hold a secret"))).toHaveLength(warnings);
  });
});

test.each([
  { key: "prep.modules", value: ["wireguard"], file: "/etc/modules-load.d/k3s-pulumi.conf" },
  { key: "prep.sysctl", value: { "vm.swappiness": "17" }, file: "/etc/sysctl.d/99-k3s-pulumi.conf" },
])("a power cut before $file loses its line leaves nothing of $key", async ({ key, value, file }) => {
  const { world, stack, machine, changed } = await running("cp1");
  await succeeds(stack.set(key, value).up());
  const cut = world.inject({ how: "power-cut", step: `${file} differs` });
  await fails(stack.set(key, undefined).up());
  expect(cut.struck).toBe(true);

  machine("cp1").powerOn();
  await succeeds(stack.up());
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});
