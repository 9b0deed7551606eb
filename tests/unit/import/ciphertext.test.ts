import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { convert, folderWith, run, small, TWO_HOSTS, VERSION } from "./folders";

const has = (program) =>
  spawnSync(program, ["--version"], { env: { ...process.env, SOPS_DISABLE_VERSION_CHECK: "1" } }).status === 0;
const VAULTED = "$ANSIBLE_VAULT;1.1;AES256\n3031";
const ENC = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]";
const SOPS_FILE = `token: ${ENC}\nsops: { version: 3.9.0 }`;

test.each([
  ["group_vars/all.yml", `token: !vault ${JSON.stringify(VAULTED)}`, "Vault"],
  ["group_vars/all.yml", `token: ${JSON.stringify(VAULTED)}`, "Vault"],
  ["group_vars/all.json", JSON.stringify({ token: { __ansible_vault: VAULTED } }), "Vault"],
  ["group_vars/all.yml", `server_config_yaml: ${JSON.stringify(`token: ${JSON.stringify(VAULTED)}`)}`, "Vault"],
  ["group_vars/all/vault", VAULTED, "Vault"],
  ["group_vars/all/secrets.yml", SOPS_FILE, "SOPS"],
  ["host_vars/a.sops.yaml", SOPS_FILE, "SOPS"],
  ["group_vars/all.yml", `hidden: ${ENC}\nextra_server_args: --tls-san api.{{ hidden }}`, "SOPS"],
])("ciphertext in %s is listed, and is no value: %#", (file, text, kind) => {
  const { config, losses } = convert(folderWith({ hosts: TWO_HOSTS, [file]: text }), VERSION);
  expect(Object.values(losses)).toEqual([expect.stringContaining(kind)]);
  expect(Object.keys(config).sort()).toEqual(["datastore", "nodeNames", "nodes", "version"]);
});

test("a program that is missing is named", () => {
  vi.stubEnv("PATH", folderWith({}));
  const folder = folderWith({ hosts: TWO_HOSTS, "group_vars/all.sops.yml": SOPS_FILE });
  expect(() => convert(folder, VERSION, { decrypt: true })).toThrow(/all.sops.yml: cannot run sops .*install it/);
  const { losses } = convert(small(`token: !vault ${JSON.stringify(VAULTED)}`), undefined, { decrypt: true });
  expect(losses.token).toContain("cannot run ansible-vault");
});

describe.skipIf(!has("ansible-vault"))("with ansible-vault", { timeout: 120_000 }, () => {
  test("values and files are decrypted when asked for, and none is printed", async () => {
    const folder = folderWith({
      hosts: TWO_HOSTS,
      ".right": "open sesame",
      ".wrong": "guess",
      "ansible.cfg": "[defaults]\nvault_password_file = .right",
      "group_vars/all/vault.yml": "domain: hidden.example.com",
    });
    const vault = (...args) => execFileSync("ansible-vault", args, { cwd: folder, encoding: "utf8", stdio: "pipe" });
    vault("encrypt", "group_vars/all/vault.yml");
    const inline = vault("encrypt_string", "{{ hunter2 }}", "--name", "token");
    writeFileSync(
      join(folder, "group_vars/all/main.yml"),
      `${inline}\nextra_server_args: --tls-san api.{{ domain }} --debug`,
    );

    const { config, losses } = convert(folder, VERSION, { decrypt: true });
    expect([config.token, config.serverConfig["tls-san"], losses]).toEqual([
      "{{ hunter2 }}",
      ["api.hidden.example.com"],
      {},
    ]);
    const { all } = await run(folder, { k3sVersion: VERSION, decrypt: true });
    expect(all).not.toMatch(/hunter2|hidden/);
    expect(all).toMatch(/debug: true[^]*--secret --path .*tls-san/);

    writeFileSync(join(folder, "ansible.cfg"), "");
    expect(() => convert(folder, VERSION, { vaultPasswordFile: join(folder, ".wrong") })).toThrow(
      /vault.yml: ansible-vault failed: .*Decryption failed/,
    );
  });
});

describe.skipIf(!has("sops") || !has("age-keygen"))("with sops", { timeout: 120_000 }, () => {
  test("a file is decrypted when asked for, and beats the plain one", async () => {
    const folder = folderWith({
      hosts: TWO_HOSTS,
      "group_vars/all.yml": "token: plain",
      "group_vars/all.sops.yml": "token: hunter2\nansible_user: hidden",
    });
    const inFolder = (program, ...args) =>
      execFileSync(program, args, { cwd: folder, encoding: "utf8", stdio: "pipe" });
    inFolder("age-keygen", "-o", ".key");
    inFolder(
      "sops",
      "--encrypt",
      "--in-place",
      "--age",
      inFolder("age-keygen", "-y", ".key").trim(),
      "group_vars/all.sops.yml",
    );
    expect(() => convert(folder, VERSION, { decrypt: true })).toThrow("sops failed");

    vi.stubEnv("SOPS_AGE_KEY_FILE", join(folder, ".key"));
    expect(Object.keys(convert(folder, VERSION).losses).sort()).toEqual(["ansible_user", "token"]);
    expect(convert(folder, VERSION, { decrypt: true }).config).toMatchObject({
      token: "hunter2",
      ssh: { user: "hidden" },
    });
    expect((await run(folder, { k3sVersion: VERSION, decrypt: true })).all).not.toMatch(/hunter2|hidden/);
  });
});
