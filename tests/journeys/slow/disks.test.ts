import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { failedUp } from "../support/cluster";

// The disks are loop devices inside the VM, so after a reboot they are missing.
journey("disks on a machine with a kernel of its own", { servers: 0, vm: true, k3s: "instant" }, (lab) => {
  const onVm = (script) => lab.exec("vm1", script);
  const ATTACH = "losetup /dev/loop0 /srv/blank; losetup /dev/loop1 /srv/labelled";
  const blank = { path: "/data", source: "/dev/loop0", type: "ext4" };
  const labelled = { path: "/mnt/old", source: "LABEL=my data", options: "noatime" };
  const bound = { path: "/var/lib/kubelet", source: "/data/kubelet" };
  const mount = (...mounts) => lab.configure((config) => (config.prep = { mounts }));

  test("nothing is formatted without consent, or over a signature", async () => {
    // With a repository it would get AppArmor, whose profiles take minutes to compile without KVM.
    await onVm(`set -e
      : >/etc/apt/sources.list
      modprobe loop; truncate -s 32M /srv/blank /srv/labelled /srv/swap; mkswap -q /srv/swap
      mkdir /srv/files; echo kept >/srv/files/name; mkfs.ext4 -q -L 'my data' -d /srv/files /srv/labelled
      ${ATTACH}; losetup /dev/loop2 /srv/swap`);
    const host = await lab.address("vm1");
    await lab.configure((config) => (config.nodes = { vm1: { host, role: "server" } }));
    await mount(blank, { path: "/mnt/swap", source: "/dev/loop2", type: "ext4", format: true });
    const output = await failedUp(lab);
    expect(output).toContain("/dev/loop0 has no filesystem. To make one");
    expect(output).toContain("/dev/loop2 has no filesystem, and is not blank");
    expect(await onVm("blkid -p -o value -s TYPE /dev/loop0; blkid -p -o value -s TYPE /dev/loop2")).toBe("swap\n");
  });

  test("a blank disk is formatted, and another is found by its label", async () => {
    await mount(bound, { ...blank, format: true }, labelled);
    await lab.up("--skip-preview");
    expect(await onVm("cat /mnt/old/name; findmnt -no SOURCE /var/lib/kubelet; echo new >/data/name")).toBe(
      "kept\n/dev/loop0[/kubelet]\n",
    );
  });

  test("with its disks missing it boots and answers, and k3s starts only once they are back", async () => {
    await lab.reboot("vm1");
    expect(
      await onVm("systemctl start ssh; systemctl is-active local-fs.target; systemctl show -p MainPID --value k3s"),
    ).toBe("active\n0\n");
    await onVm(`modprobe loop; ${ATTACH}; systemctl start k3s`);
    expect(await onVm("cat /data/name /mnt/old/name")).toBe("new\nkept\n");
  });

  test("destroy unmounts them and leaves their files", async () => {
    await lab.destroy("--skip-preview");
    expect(await onVm("grep -c /dev/loop /proc/mounts; ls -d /data /mnt/old; debugfs -R 'cat name' /dev/loop0")).toBe(
      "0\nnew\n",
    );
  });
});
