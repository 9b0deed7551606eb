// The connection, the ledger and systemd, through the product's own functions.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Machines } from "./contract";
import { differences, file, serviceStatus, reconcile, undoChanges, sh, symlink, unit } from "./product";

const SERVICE = "[Service]\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=multi-user.target\n";
const RELOAD = { reload: ["systemctl", "daemon-reload"] };

export function hostCases({ connect, address }: Machines): void {
  const output = async (script) => (await connect("agent1")).run("looking", script);

  test("a login finds the machine's facts, and its address", async () => {
    const { facts } = await connect("agent1");
    expect(facts).toMatchObject({ distributions: ["debian"], distributionVersion: "12", systemd: 252 });
    expect(facts.machineId).toMatch(/^[0-9a-f]{32}$/);
    expect(facts.machineId).not.toBe((await connect("server1")).facts.machineId);
    expect(await output(sh`ip -o address`)).toMatch(new RegExp(`^\\d+: eth0 +inet ${await address("agent1")}/`, "m"));
  });

  test("another machine's host key is refused", async () => {
    const { hostKey } = (await connect("server1")).ssh;
    await expect(connect("agent1", hostKey)).rejects.toThrow(/host key/);
  });

  test("an upload arrives whole, and one into a missing folder fails", async () => {
    const folder = mkdtempSync(join(tmpdir(), "contract-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const [source, bytes] = [join(folder, "bytes"), Buffer.from([0, 10, 255, 39])];
    writeFileSync(source, bytes);
    const machine = await connect("agent1");
    await machine.upload("sending", source, "/tmp/bytes");
    expect(await output(sh`stat -c %a /tmp/bytes; base64 /tmp/bytes`)).toBe(`644\n${bytes.toString("base64")}\n`);
    await expect(machine.upload("sending", source, "/none/bytes")).rejects.toThrow("sending failed");
  });

  test("files are written once, their drift is seen, and what was there comes back", async () => {
    const machine = await connect("agent1");
    const items = [
      ...file("/opt/new/deep/file", "new\n", { mode: "0600" }),
      ...file("/opt/old", "ours\n"),
      ...symlink("/opt/link", "old"),
    ];
    await output(sh`echo theirs >/opt/old; chmod 640 /opt/old; chown 7 /opt/old`);
    expect(await reconcile(machine, "test", items)).toHaveLength(5);
    expect(await reconcile(machine, "test", items)).toEqual([]);
    expect(await output(sh`cat /opt/link; stat -c '%a %u' /opt/old /opt/new/deep/file /var/lib/k3s-pulumi`)).toBe(
      "ours\n644 0\n600 0\n700 0\n",
    );

    await output(sh`chmod 644 /opt/new/deep/file; rm /opt/link`);
    expect(await differences(machine, "test", items)).toEqual([
      expect.stringContaining("/opt/new/deep/file"),
      expect.stringContaining("/opt/link"),
    ]);

    await undoChanges(machine, "test");
    expect(await output(sh`cat /opt/old; stat -c '%a %u' /opt/old; echo /opt/ne[w] /var/lib/k3s-pulum[i]`)).toBe(
      "theirs\n640 7\n/opt/ne[w] /var/lib/k3s-pulum[i]\n",
    );
  });

  test("a ledger that another run has changed stops a change", async () => {
    const machine = await connect("agent1");
    await reconcile(machine, "test", file("/opt/first", ""));
    await output(sh`echo >>/var/lib/k3s-pulumi/ledger.json`);
    await expect(reconcile(machine, "test", [...file("/opt/first", ""), ...file("/opt/second", "")])).rejects.toThrow(
      /another run/i,
    );
    expect(await output(sh`[ -e /opt/second ] || echo absent`)).toBe("absent\n");
    await undoChanges(machine, "test");
  });

  test("a unit is absent, then enabled and started, then as it was", async () => {
    const machine = await connect("agent1");
    const state = () => serviceStatus(machine, "demo.service");
    expect(await state()).toMatchObject({ exists: false, enabled: false, active: false });
    expect((await machine.attempt("stopping", sh`systemctl stop demo.service`)).status).not.toBe(0);

    await reconcile(machine, "test/file", file("/usr/lib/systemd/system/demo.service", SERVICE, RELOAD));
    await reconcile(machine, "test/state", [unit("demo.service", { enabled: true, active: true })]);
    expect(await state()).toMatchObject({ exists: true, enabled: true, running: true, restarts: 0 });

    await reconcile(machine, "test/state", [unit("demo.service", { masked: true, enabled: false, active: false })]);
    expect(await state()).toMatchObject({ masked: true, active: false });
    expect((await machine.attempt("starting", sh`systemctl start demo.service`)).stderr).toContain("is masked");

    await undoChanges(machine, "test/state");
    expect(await state()).toMatchObject({ exists: true, masked: false, enabled: false, active: false });
    await undoChanges(machine, "test");
    expect(await state()).toMatchObject({ exists: false });
  });

  test("forwarding spreads to the interfaces and turns redirects off", async () => {
    const show = sh`cat conf/eth0/forwarding conf/all/forwarding conf/all/accept_redirects`;
    const script = sh`cd /proc/sys/net/ipv4; echo 0 >ip_forward; echo 1 >ip_forward; ${show}; echo 0 >ip_forward; ${show}`;
    expect(await output(script)).toBe("1\n1\n0\n0\n0\n1\n");
  });
}
