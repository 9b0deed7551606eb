import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { journey, type JourneyOptions } from "../../lab/harness";
import { failedUp, invocation } from "../support/cluster";

const options: JourneyOptions = { servers: 0, spare: 1, vm: true, k3s: "instant", flavours: { spare1: "nfs-server" } };

const EXPORT = "10.99.3.1:/export";
const POD_VOLUME = "/var/lib/kubelet/pods/uid/volumes/nfs";
const SILENCE = "INPUT -p tcp --dport 2049 -j DROP";

// The disks are loop devices inside the VM, so after a reboot they are missing.
journey("disks and NFS on a machine with a kernel of its own", options, (lab) => {
  const onVm = (script) => lab.exec("vm1", script);
  const ATTACH = "losetup /dev/loop0 /srv/blank; losetup /dev/loop1 /srv/labelled";
  const blank = { path: "/data", source: "/dev/loop0", type: "ext4" };
  const labelled = { path: "/mnt/old", source: "LABEL=my data", options: "noatime" };
  const bound = { path: "/var/lib/kubelet", source: "/data/kubelet" };
  // With no attributes cached, any look at it waits for the server.
  const nas = { path: "/mnt/nas", source: EXPORT, options: "actimeo=0" };
  const storage = { path: "/var/lib/rancher/k3s/storage", source: "/mnt/nas/volumes" };
  const mount = (...mounts) => lab.configure((config) => (config.prep = { mounts }));

  test("the NFS server has a file", async () => {
    // To install the whole package takes minutes without KVM. fleet.test.ts has the product do that.
    const [client] = globSync(join(lab.mirrorDir, "../apt/vm/nfs-common_*.deb"));
    const unpack = "cat >/tmp/deb && dpkg-deb --fsys-tarfile /tmp/deb | tar -x -C / ./usr/sbin/mount.nfs";
    await lab.exec("vm1", unpack, { stdin: readFileSync(client) });
    await onVm(`mount -o retry=0 ${EXPORT} /mnt && echo shared >/mnt/name && umount /mnt`);
    expect(await onVm(`mount ${EXPORT} /mnt && cat /mnt/name && umount /mnt`)).toBe("shared\n");
  });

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

  test("a blank disk is formatted, and another is found by its label, beside NFS", async () => {
    await mount(bound, { ...blank, format: true }, labelled, storage, nas);
    await lab.up("--skip-preview");
    expect(await onVm("cat /mnt/old/name; findmnt -no SOURCE /var/lib/kubelet; echo new >/data/name")).toBe(
      "kept\n/dev/loop0[/kubelet]\n",
    );
    expect(await onVm(`echo volume >${storage.path}/name; cat /mnt/nas/name /mnt/nas/volumes/name`)).toBe(
      "shared\nvolume\n",
    );
  });

  test("with its disks missing it boots and answers, and k3s starts only once they are back", async () => {
    await lab.reboot("vm1");
    expect(
      await onVm("systemctl start ssh; systemctl is-active local-fs.target; systemctl show -p MainPID --value k3s"),
    ).toBe("active\n0\n");
    await onVm(`modprobe loop; ${ATTACH}; systemctl start k3s`);
    expect(await onVm(`cat /data/name /mnt/old/name ${storage.path}/name`)).toBe("new\nkept\nvolume\n");
  });

  test("with the NFS server gone, refresh ends, and a file on that server is refused", async () => {
    await onVm(`mkdir -p ${POD_VOLUME} && mount ${EXPORT} ${POD_VOLUME}`);
    await lab.exec("spare1", `iptables -I ${SILENCE}`);
    expect(await onVm("timeout -s KILL 3 test -d /mnt/nas; echo $?")).toBe("137\n");
    await lab.refresh("--expect-no-changes", "--diff");

    await lab.configure((config) => (config.prep.files = [{ path: "/mnt/nas/note", content: "x" }]));
    expect(await failedUp(lab)).toContain(`/mnt/nas/note is on ${EXPORT}, which does not answer`);
  });

  test("and up changes the machine and restarts k3s", async () => {
    await lab.configure((config) => {
      config.prep.files = [{ path: "/etc/note", content: "written\n" }];
      config.serverConfig = { "kubelet-arg": ["max-pods=99"] };
    });
    const before = await invocation(lab, "vm1");
    await lab.up();
    expect(await onVm("cat /etc/note")).toBe("written\n");
    expect(await invocation(lab, "vm1")).not.toBe(before);
  });

  test("destroy unmounts them all and leaves their files", async () => {
    await lab.destroy("--skip-preview");
    expect(await onVm("grep -c /dev/loop /proc/mounts; ls -d /data /mnt/old; debugfs -R 'cat name' /dev/loop0")).toBe(
      "0\nnew\n",
    );
    expect(await onVm(`grep -cF ${EXPORT} /proc/mounts; ls -d /mnt/nas /var/lib/kubelet /etc/note; :`)).toBe("0\n");
    await lab.exec("spare1", `iptables -D ${SILENCE}`);
    expect(await onVm(`mount ${EXPORT} /mnt && cat /mnt/name /mnt/volumes/name`)).toBe("shared\nvolume\n");
  });
});
