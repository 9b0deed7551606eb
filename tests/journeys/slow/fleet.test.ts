import { expect, test } from "vitest";
import { differences, eventually, journey } from "../../lab/harness";
import { failedUp, snapshots } from "../support/cluster";

const ODD = "/mnt/it's 100%-full";
const STORAGE = "/var/lib/rancher/k3s/storage";
const VALUE = 'a "b" $HOME %n \\\nc';

// The lab has no time service, so a unit that only sleeps stands in for chrony.
const SET_UP = `set -e
mkdir -p /srv/one /srv/two /srv/volumes /srv/kubelet /mnt/used /etc/chrony
echo one >/srv/one/name; echo two >/srv/two/name; echo kept >/srv/volumes/name; echo mine >/mnt/used/file
printf 'pool 2.debian.pool.ntp.org iburst\\nrtcsync\\n' >/etc/chrony/chrony.conf
printf '[Service]\\nExecStart=/bin/sleep infinity\\n' >/etc/systemd/system/chrony.service`;

journey("a group's environment, time and mounts", { servers: 1, k3s: "instant" }, (lab) => {
  let before;
  const onNode = (script) => lab.exec("server1", script);
  const up = () => lab.up("--skip-preview");
  const odd = { path: ODD, source: "/srv/one" };
  const kubelet = { path: "/var/lib/kubelet", source: "/srv/kubelet" };
  const storage = { path: STORAGE, source: "/srv/volumes" };
  const mount = (...mounts) => lab.configure((config) => (config.groups.storage.prep.mounts = mounts));
  const nameOnMount = () => onNode(`cat "${ODD}/name"`);

  test("up applies them", async () => {
    await onNode(SET_UP);
    before = await snapshots(lab);
    await lab.configure((config) => {
      config.prep = { timezone: "Asia/Tokyo", ntp: ["time.example.com"] };
      config.groups = { storage: { env: { ODD: VALUE }, prep: { mounts: [odd, kubelet] } } };
      config.nodes.server1.groups = ["storage"];
    });
    await up();
    expect(await onNode("date +%Z; grep -v '^#' /etc/chrony/chrony.conf")).toBe(
      "JST\nserver time.example.com iburst\nrtcsync\n",
    );
    expect(await onNode("cat /proc/$(systemctl show -p MainPID --value k3s)/environ")).toContain(`\0ODD=${VALUE}\0`);
    expect(await nameOnMount()).toBe("one\n");
  });

  test("an up that would hide files or take k3s's data is refused", async () => {
    await onNode("mkdir -p /srv/claims/empty");
    await mount(odd, { path: "/mnt/used", source: "/srv/two" }, { path: "/srv/claims", source: "/srv/two" });
    const output = await failedUp(lab);
    expect(output).toContain("would hide /srv/claims/empty");
    expect(output).toContain("would hide /mnt/used/file");
    expect(output).toContain("/var/lib/kubelet holds k3s's data");
  });

  test("a mount in use is changed in turn, and put back if another fails", async () => {
    const changed = { ...odd, source: "/srv/two", options: "ro" };
    await mount(changed, kubelet, { path: "/mnt/nfs", source: "127.0.0.1:/none", options: "retry=0" });
    expect(await failedUp(lab)).toContain("127.0.0.1:/none is not mounted at /mnt/nfs");
    expect(await nameOnMount()).toBe("one\n");
    expect(await onNode("ls /etc/systemd/system /mnt")).not.toMatch(/^(mnt-)?nfs(\.mount)?$/m);

    await mount(changed, { ...kubelet, options: "nosuid" }, storage);
    expect((await up()).output).toContain(`changing the mount at ${ODD}`);
    expect(await nameOnMount()).toBe("two\n");
    expect(await onNode(`findmnt -no VFS-OPTIONS "${ODD}"; findmnt -no VFS-OPTIONS ${kubelet.path}`)).toMatch(
      /^ro,.*\nrw,nosuid/,
    );
  });

  test("after a boot with a mount that fails, sshd runs and k3s waits for it", async () => {
    await onNode("mv /srv/two /srv/away; touch /srv/two");
    await lab.reboot("server1");
    await eventually(async () => expect(await onNode("systemctl show -p NRestarts --value k3s")).not.toBe("0\n"));
    expect(await onNode("systemctl is-active ssh; systemctl show -p MainPID --value k3s")).toBe("active\n0\n");
    await onNode("rm /srv/two; mv /srv/away /srv/two");
    await eventually(() => onNode("systemctl is-active k3s"));
    expect(await nameOnMount()).toBe("two\n");
  });

  test("drift is found and mended", async () => {
    await onNode(
      `umount "${ODD}"; ln -sf /usr/share/zoneinfo/UTC /etc/localtime; echo 'server other' >>/etc/chrony/chrony.conf`,
    );
    await lab.up("--refresh", "--skip-preview");
    expect(
      await onNode(
        `date +%Z; grep -c ^server /etc/chrony/chrony.conf; sed -i '/server other/d' /etc/chrony/chrony.conf`,
      ),
    ).toBe("JST\n1\n");
    expect(await nameOnMount()).toBe("two\n");
    await lab.refresh("--expect-no-changes");
  });

  test("destroy unmounts, erases nothing and restores the rest", async () => {
    await lab.destroy("--skip-preview");
    expect(await onNode("cat /srv/one/name /srv/two/name /srv/volumes/name; ls /mnt")).toBe("one\ntwo\nkept\nused\n");
    // Debian's NFS client keeps its system accounts when it is purged.
    const left = differences(before.server1, await lab.snapshot("server1"));
    expect(left.filter((line) => !/^file \/etc\/(passwd|shadow)-?:/.test(line))).toEqual([]);
    expect(await onNode("sed '1,/^ops:/d; s/:.*//' /etc/passwd")).toBe("_rpc\nstatd\n");
  });
});
