// The administrator's certificate. It has a resource of its own so that it stays known in the preview of an upgrade.
import * as z from "zod";
import type { Credentials } from "../host/k3s/certificates";
import { credentials, credentialsIn, nearExpiry } from "../host/k3s/certificates";
import { ADMIN_KUBECONFIG } from "../host/k3s/paths";
import { peers } from "../procedures/peers";
import { findApi } from "../procedures/rollout/servers";
import type { WithContext } from "../pulumi/context";
import { defineProvider } from "../pulumi/provider";
import { sh } from "../ssh/shell";

const inputs = z.object({ cluster: z.string(), rotateCertificates: z.string().optional() });

const context = z.object({ peers });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type CredentialsArgs = WithContext<Inputs, Context>;

export const credentialsProvider = defineProvider<Inputs, { credentials: Credentials }, Context>({
  inputs,
  context,
  results: z.object({ credentials }),

  async apply(_inputs, { peers }) {
    const { machine } = await findApi(peers);
    return { credentials: credentialsIn(await machine.run("reading the kubeconfig", sh`cat ${ADMIN_KUBECONFIG}`)) };
  },

  inspect: (state) =>
    Promise.resolve(nearExpiry("the kubeconfig's certificate", Buffer.from(state.credentials.certificate, "base64"))),
});
