// Ansible Vault and SOPS. Only the user's own programs decrypt, and only when asked to.
import { spawnSync } from "node:child_process";
import { extname, resolve } from "node:path";
import { isMap } from "../../../config/values";
import { isVaulted, unknown } from "./values";

export interface DecryptOptions {
  decrypt?: boolean;
  vaultPasswordFile?: string;
}

const SOPS_VALUE = "ENC[AES256_GCM,";

export const isSopsFile = (source: string): boolean =>
  source.includes(SOPS_VALUE) && /^(sops:|\[sops\])|"sops":/m.test(source);

function run(program: string, args: string[], { input = "", env = {} }): string {
  const { error, status, stdout, stderr } = spawnSync(program, args, {
    input,
    env: { ...process.env, ...env },
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (status === 0) return stdout;
  if (status === null) throw new Error(`cannot run ${program} (${error?.message}); install it, and put it on the PATH`);
  const lines = stderr.trim().split("\n");
  throw new Error(`${program} failed: ${lines.find((line) => /^\W*(error|failed)/i.test(line)) ?? lines.at(-1)}`);
}

function textsIn(value: unknown): string[] {
  if (Array.isArray(value) || isMap(value)) return Object.values(value).flatMap(textsIn);
  return typeof value === "string" && value.trim() ? [value.trim()] : [];
}

/** A shorter text is part of a longer one by chance. */
const MIN_SHARED = 4;

export class Ciphertexts {
  readonly mayDecrypt: boolean;
  private readonly opened = new Map<string, string>();
  private readonly plaintexts = new Set<string>();

  /** `settingsFile` is the ansible.cfg that may name the vault's password file. */
  constructor(
    private readonly options: DecryptOptions,
    private readonly settingsFile?: string,
  ) {
    this.mayDecrypt = Boolean(options.decrypt ?? options.vaultPasswordFile);
  }

  decryptVault(ciphertext: string): string {
    const { vaultPasswordFile } = this.options;
    const password = vaultPasswordFile ? [`--vault-password-file=${vaultPasswordFile}`] : [];
    const env = this.settingsFile ? { ANSIBLE_CONFIG: resolve(this.settingsFile) } : {};
    const input = ciphertext.trim().replace(/\s+/g, "\n");
    return run("ansible-vault", ["decrypt", "--output=-", ...password], { input, env });
  }

  decryptSops(file: string): string {
    const type = extname(file) ? [] : ["--input-type=yaml", "--output-type=yaml"];
    return run("sops", ["--decrypt", ...type, resolve(file)], {});
  }

  /** What stands for `text` if it holds ciphertext: its plaintext, or a placeholder that says why there is none. */
  open(text: string): string | undefined {
    if (text.includes(SOPS_VALUE))
      return unknown(`is encrypted with SOPS${this.mayDecrypt ? ", in a file without its keys" : "; add --decrypt"}`);
    if (!isVaulted(text))
      return text.includes("$ANSIBLE_VAULT;") ? unknown("has Ansible Vault ciphertext inside its text") : undefined;
    if (!this.mayDecrypt) return unknown("is encrypted with Ansible Vault; add --decrypt");
    if (!this.opened.has(text)) this.opened.set(text, this.openVaulted(text));
    return this.opened.get(text);
  }

  /** Keeps the texts in a decrypted value, so that none of them is written in clear. */
  remember(value: unknown): void {
    for (const text of textsIn(value)) this.plaintexts.add(text);
  }

  /** Whether `text` was decrypted, holds something that was, or was cut out of something that was. */
  reveals(text: string): boolean {
    const holds = (whole: string, part: string): boolean => part.length >= MIN_SHARED && whole.includes(part);
    return [...this.plaintexts].some((plain) => plain === text || holds(plain, text) || holds(text, plain));
  }

  private openVaulted(ciphertext: string): string {
    try {
      // `echo secret | ansible-vault encrypt_string` encrypts the line break too.
      const plaintext = this.decryptVault(ciphertext).replace(/\n$/, "");
      this.remember(plaintext);
      return plaintext;
    } catch (error) {
      return unknown(`was not decrypted, because ${(error as Error).message}`);
    }
  }
}
