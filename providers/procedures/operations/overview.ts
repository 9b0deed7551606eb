// What the commands need to know of a cluster, beyond its Roster. The `Cluster` component keeps it in the state as an
// output, which causes no diff.
import * as z from "zod";
import { peers } from "../peers";

export const overview = z.object({
  /** Each group's nodes. */
  groups: z.record(z.string(), z.array(z.string())),
  peers: peers.omit({ servers: true }),
  /** The name of the kubeconfig's context. */
  context: z.string(),
  apiEndpoint: z.string(),
});

export type Overview = z.output<typeof overview>;
