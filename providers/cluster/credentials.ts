// The administrator's certificate. It has a resource of its own so that it stays known in the preview of an upgrade.
import * as z from "zod";
import type { Credentials } from "../k3s/certificates";
import { credentials, credentialsIn, nearExpiry } from "../k3s/certificates";
import { ADMIN_KUBECONFIG } from "../k3s/layout";
import { defineProvider } from "../lifecycle";
import { sh } from "../remote/shell";
import { findApi } from "./api";
import type { Peers } from "./peers";
import { peers } from "./peers";

const inputs = z.object({ cluster: z.string(), rotateCertificates: z.string().optional(), __peers: peers.optional() });

export type { Credentials };
export type CredentialsInputs = z.output<typeof inputs>;

export const credentialsProvider = defineProvider<CredentialsInputs, { credentials: Credentials }>({
  inputs,
  results: z.object({ credentials }),

  async apply({ __peers }) {
    const { machine } = await findApi(__peers as Peers);
    return { credentials: credentialsIn(await machine.run("reading the kubeconfig", sh`cat ${ADMIN_KUBECONFIG}`)) };
  },

  inspect: (state) =>
    Promise.resolve(nearExpiry("the kubeconfig's certificate", Buffer.from(state.credentials.certificate, "base64"))),
});
