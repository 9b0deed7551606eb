import { X509Certificate } from "node:crypto";
import * as z from "zod";
import type { Role } from "../../../config/flags";
import { parseYaml } from "../../../config/yaml-file";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";

/** k3s renews a certificate at start only within 120 days of its end, and older releases within 90. */
const RENEWAL_DAYS = 89;

export const credentials = z.object({ ca: z.string(), certificate: z.string(), key: z.string() });

/** Each in base64, as in a kubeconfig. */
export type Credentials = z.output<typeof credentials>;

const kubeconfig = z.object({
  clusters: z.tuple([z.object({ cluster: z.object({ "certificate-authority-data": z.string() }) })]),
  users: z.tuple([
    z.object({ user: z.object({ "client-certificate-data": z.string(), "client-key-data": z.string() }) }),
  ]),
});

export function credentialsIn(text: string): Credentials {
  const {
    clusters: [{ cluster }],
    users: [{ user }],
  } = kubeconfig.parse(parseYaml(text));
  return {
    ca: cluster["certificate-authority-data"],
    certificate: user["client-certificate-data"],
    key: user["client-key-data"],
  };
}

/** One of the certificates that k3s renews together, as PEM; empty before it has any. */
export async function leafCertificate(machine: Machine, role: Role, dataDir: string): Promise<string> {
  const path = role === "server" ? "server/tls/client-admin.crt" : "agent/client-kubelet.crt";
  return (await machine.attempt("reading a certificate", sh`cat ${dataDir}/${path}`)).stdout;
}

export function expiryOf(certificate: string | Buffer): Date {
  return new X509Certificate(certificate).validToDate;
}

/** A sentence when the certificate is due for renewal. */
export function nearExpiry(what: string, certificate: string | Buffer, now = new Date()): string[] {
  const end = expiryOf(certificate);
  const due = end.getTime() - now.getTime() < RENEWAL_DAYS * 86_400_000;
  return due ? [`${what} expires on ${end.toISOString().slice(0, 10)}`] : [];
}
