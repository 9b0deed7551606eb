import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { cli, deployment, get, readyNodes, rebuild, succeeds } from "../support/cluster";
import { PROXY, REGISTRY, S3, Servers } from "../support/servers";

const CA_FILE = "/etc/lab-ca.pem";
const SERVER = "/var/lib/rancher/k3s/server";
const SECRET = "the-vault-combination";

journey("a server with S3, a private registry, a proxy and encrypted Secrets", { servers: 1 }, (lab) => {
  const servers = new Servers(lab);
  const restore = (name: string, env = {}) =>
    lab.run("node", "dist/cli/main.js", "restore", "--s3", name, "--yes", { env });
  const secret = async () => atob((await get(lab, "secret", "vault")).data.combination);
  const mark = (value: string) => lab.kubectl("label", "--overwrite", "secret", "vault", `mark=${value}`);
  const markNow = async () => (await get(lab, "secret", "vault")).metadata.labels.mark;
  let scheduled;

  test("up, with k3s's log in a file and in full", async () => {
    await servers.start();
    await lab.configure((config) => {
      const { host, ...auth } = REGISTRY;
      config.secretsEncryption = true;
      config.proxy = { https: PROXY };
      config.registries = { configs: { [host]: { auth, tls: { ca: servers.certificate } } } };
      config.backup = { schedule: "@every 10s", retention: 100, compress: true, s3: { ...S3, folder: "prod" } };
      config.prep = { ...config.prep, files: [{ path: CA_FILE, content: servers.readCertificate() }] };
      const flags = { "etcd-s3-endpoint-ca": CA_FILE, log: "/var/log/k3s.log", debug: true };
      config.serverConfig = { ...config.serverConfig, ...flags };
    });
    await lab.up();
    await lab.kubectl("create", "secret", "generic", "vault", `--from-literal=combination=${SECRET}`);
    await mark("saved");
  });

  test("a pod's image is pulled with the registry's password and CA, through the proxy", async () => {
    const image = `${REGISTRY.host}/private:1`;
    const push = `read -r login
      k3s ctr -n k8s.io images push --tlscacert ${CA_FILE} --user "$login" ${image} docker.io/library/busybox:1.37`;
    await lab.exec("server1", push, { stdin: `${REGISTRY.username}:${REGISTRY.password}\n` });
    expect(servers.proxyLog).not.toContain("CONNECT ");

    const app = deployment("private", 1);
    app.spec.template.spec.containers[0].image = image;
    await lab.kubectl("apply", "-f", "-", { stdin: JSON.stringify(app) });
    await lab.kubectl("rollout", "status", "deployment/private", "--timeout=90s");
    expect(new Set(servers.proxyLog.match(/(?<=CONNECT )\S+/g))).toEqual(new Set([REGISTRY.host]));
  });

  test("scheduled snapshots reach the bucket, with Secrets encrypted", async () => {
    const earlier = (await servers.objects()).length;
    await eventually(async () => expect((await servers.objects()).length).toBeGreaterThan(earlier + 1));
    scheduled = (await servers.objects()).at(-1);
    expect(scheduled).toMatch(/^prod\/etcd-snapshot-server1-\d+\.zip$/);
    const read = `gzip -dc <${SERVER}/db/snapshots/${scheduled.slice("prod/".length)}`;
    const found = await lab.exec("server1", `${read} | grep -aoE '${SECRET}|k8s:enc:aescbc|/default/vault' | sort -u`);
    expect(found).toBe("/default/vault\nk8s:enc:aescbc\n");
  });

  test("a restore that fails leaves the cluster as it was", async () => {
    await mark("later");
    const { code, output } = await restore(scheduled, { K3S_SNAPSHOT_TOKEN: "another-clusters" });
    expect(code, output).toBe(1);
    expect(output).toContain("encrypted with different token");
    expect(output).toContain("The servers have their old data and settings again.");
    expect(output).toContain("k3s:token is as it was before.");
    expect(await markNow()).toBe("later");
  });

  test("a compressed snapshot is downloaded and restored", async () => {
    const file = join(lab.scratch, "backup.age");
    expect(await succeeds(cli(lab, "snapshot", file))).not.toContain("not uploaded");
    await mark("latest");
    await succeeds(cli(lab, "restore", file, "--yes"));
    expect(await markNow()).toBe("later");
  });

  test("with the server and the state lost, the bucket and the token bring the cluster back", async () => {
    const token = await lab.exec("server1", `cat ${SERVER}/token`);
    const { stdout } = await lab.pulumi("stack", "export");
    const state = JSON.parse(stdout);
    state.deployment.resources = [];
    await succeeds(lab.pulumi("stack", "import", { stdin: JSON.stringify(state) }));
    await rebuild(lab, "server1");

    expect((await restore(scheduled)).output).toContain("Give the snapshot's in K3S_SNAPSHOT_TOKEN");
    const output = await succeeds(restore(`s3://${S3.bucket}/${scheduled}`, { K3S_SNAPSHOT_TOKEN: token }));
    expect(output).not.toContain(S3.secretKey);
    expect([await secret(), await markNow()]).toEqual([SECRET, "saved"]);
    expect(await readyNodes(lab)).toEqual(["server1"]);
  });
});
