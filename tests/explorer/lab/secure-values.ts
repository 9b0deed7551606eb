// Secure values for a stack file, as `pulumi config set --secret` writes them, without a run of Pulumi for each.
import { createCipheriv, pbkdf2, randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { SECRET } from "../edits";

const LAB_PASSPHRASE = "lab";

/** Gives the function that encrypts each secret in a config, for the stack with this `encryptionsalt`. */
export async function encrypterFor(encryptionSalt: string) {
  const salt = Buffer.from(encryptionSalt.split(":")[1], "base64");
  const key = await promisify(pbkdf2)(LAB_PASSPHRASE, salt, 1_000_000, 32, "sha256");
  const secure = (text: string) => {
    const nonce = randomBytes(12);
    const cipher = createCipheriv("aes-256-gcm", key, nonce);
    const sealed = Buffer.concat([cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    return { secure: `v1:${nonce.toString("base64")}:${sealed.toString("base64")}` };
  };
  const isSecret = (value: unknown) => typeof value === "string" && value.includes(SECRET);
  return <T>(config: T): T =>
    JSON.parse(JSON.stringify(config, (_key, value) => (isSecret(value) ? secure(value) : value)));
}
