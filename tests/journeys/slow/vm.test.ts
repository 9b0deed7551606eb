import { expect, test } from "vitest";
import { FLOORS } from "../../../config/sysctls";
import { differences, eventually, journey } from "../../lab/harness";

const TUNED = "vm.max_map_count";

journey("preparing a machine with a kernel of its own", { servers: 0, vm: true, k3s: "instant" }, (lab) => {
  let before;
  const onVm = (script) => lab.exec("vm1", script);
  const swaps = () => onVm("swapon --noheadings --raw --show=NAME,PRIO | sort");
  const BOTH_SWAPS = "/dev/zram0 100\n/swapfile -2\n";

  async function expectPrepared() {
    const keys = [...Object.keys(FLOORS), "kernel.panic"];
    const output = await onVm(`test -d /sys/module/wireguard && tail -n +2 /proc/swaps && sysctl ${keys.join(" ")}`);
    const live = Object.fromEntries(
      output
        .trim()
        .split("\n")
        .map((line) => line.split(" = ")),
    );
    expect(Object.keys(live)).toEqual(keys);
    expect(Object.keys(FLOORS).filter((key) => BigInt(live[key]) < BigInt(FLOORS[key]))).toEqual([]);
    expect(live).toMatchObject({ [TUNED]: "2000000", "kernel.panic": "10" });
  }

  test("up turns both swaps off, meets the floors and keeps a tuned value", async () => {
    // With a repository it would get AppArmor, whose profiles take minutes to compile without KVM.
    await onVm(`set -e
      : >/etc/apt/sources.list
      fallocate -l 64M /swapfile; chmod 600 /swapfile; mkswap -q /swapfile
      printf '/swapfile\\tnone\\tswap\\tsw\\t0 0' >>/etc/fstab; swapon -a
      echo '${TUNED} = 2000000' >/etc/sysctl.d/60-database.conf; sysctl -p /etc/sysctl.d/60-database.conf`);
    await eventually(async () => expect(await swaps()).toBe(BOTH_SWAPS));
    before = await lab.snapshot("vm1");
    const host = await lab.address("vm1");
    await lab.configure((config) => {
      config.nodes = { vm1: { host, role: "server" } };
      config.prep = { modules: ["wireguard"] };
      config.serverConfig = { "protect-kernel-defaults": true };
    });
    expect((await lab.up()).output).toContain("going on without apparmor");
    await expectPrepared();
  });

  test("that holds after a reboot, with k3s running", async () => {
    await lab.reboot("vm1");
    await onVm("systemctl start k3s");
    await expectPrepared();
    await lab.refresh("--expect-no-changes");
  });

  test("destroy brings back both swaps and the old values, at once and after a reboot", async () => {
    await lab.destroy();
    expect(await swaps()).toBe(BOTH_SWAPS);
    expect(await onVm("sysctl -n net.core.somaxconn fs.aio-max-nr")).toBe(
      `${before["sysctl net.core.somaxconn"]}\n${before["sysctl fs.aio-max-nr"]}\n`,
    );

    await lab.reboot("vm1");
    await eventually(async () => expect(await swaps()).toBe(BOTH_SWAPS));
    expect(differences(before, await lab.snapshot("vm1"))).toEqual([]);
  });
});
