// Certificates that parse and expire, and kubeconfigs that hold them. Keys and signatures are all zeros.
import type { Host } from "../host/host";

const DAY_MS = 86_400_000;
const [LEAF_DAYS, RENEWAL_DAYS, CA_DAYS] = [365, 120, 3650];

function der(tag: number, ...parts: (Buffer | string)[]): Buffer {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const length = body.length < 128 ? [body.length] : [0x82, body.length >> 8, body.length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}

const sequence = (...parts: Buffer[]): Buffer => der(0x30, ...parts);
const zeroBits = (bytes: number): Buffer => der(0x03, Buffer.alloc(bytes + 1));
const time = (milliseconds: number): Buffer =>
  der(0x18, new Date(milliseconds).toISOString().replace(/[-:T]|\.\d+/g, ""));
const named = (name: string): Buffer =>
  sequence(der(0x31, sequence(Buffer.from("0603550403", "hex"), der(0x0c, name))));
const ED25519 = sequence(Buffer.from("06032b6570", "hex"));

/** The text before the PEM, which parsers skip, is where the model reads the issuer and the end. */
function certificate(issuer: string, subject: string, from: number, days: number): string {
  const end = from + days * DAY_MS;
  const validity = sequence(time(from), time(end));
  const key = sequence(ED25519, zeroBits(32));
  const body = sequence(der(0x02, "\x01"), ED25519, named(issuer), validity, named(subject), key);
  const lines = sequence(body, ED25519, zeroBits(64))
    .toString("base64")
    .replace(/.{64}(?=.)/g, "$&\n");
  return `${issuer} ${end}\n-----BEGIN CERTIFICATE-----\n${lines}\n-----END CERTIFICATE-----\n`;
}

export const authorityOf = (identity: string): string => certificate(identity, "k3s-server-ca", 0, CA_DAYS * 10);

export const issueLeaf = (identity: string, subject: string): string =>
  certificate(identity, subject, Date.now(), LEAF_DAYS);

/** Keeps the leaf at a path unless it is another CA's or near its end. */
export function ensureLeaf({ files }: Host, path: string, identity: string, subject: string): string {
  const [issuer, end] = files.readIfThere(path)?.split(/\s/) ?? [];
  const isGood = issuer === identity && Number(end) - Date.now() > RENEWAL_DAYS * DAY_MS;
  if (!isGood) files.put(path, issueLeaf(identity, subject), 0o644);
  return files.read(path);
}

export function kubeconfig(url: string, identity: string, leaf: string): string {
  return `apiVersion: v1
kind: Config
clusters:
- name: default
  cluster:
    certificate-authority-data: ${btoa(authorityOf(identity))}
    server: ${url}
contexts:
- name: default
  context: { cluster: default, user: default }
current-context: default
users:
- name: default
  user:
    client-certificate-data: ${btoa(leaf)}
    client-key-data: ${btoa("no key")}
`;
}

export function readKubeconfig(text: string): { url?: string; identity?: string } {
  const authority = /certificate-authority-data: (\S+)/.exec(text)?.[1];
  return { url: /server: (\S+)/.exec(text)?.[1], identity: authority && atob(authority).split(" ")[0] };
}
