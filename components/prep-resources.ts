import type * as pulumi from "@pulumi/pulumi";
import type { NodeWiring } from "./wiring";

export interface Prepared {
  /** The last resources, which the install waits for. */
  resources: pulumi.Resource[];
  /** Values whose change must restart k3s, such as a file's hash. Known in preview, and never secret. */
  restartOn: Record<string, pulumi.Input<string>>;
}

export const prepareMachine: (wiring: NodeWiring, opts: pulumi.CustomResourceOptions) => Prepared = () => ({
  resources: [],
  restartOn: {},
});
