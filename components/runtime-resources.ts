import type * as pulumi from "@pulumi/pulumi";
import type { Prepared } from "./prep-resources";
import type { NodeWiring } from "./wiring";

type Stage<T> = (wiring: NodeWiring, opts: pulumi.CustomResourceOptions) => T;

/** After the machine's preparation and before the install. */
export const beforeInstall: Stage<Prepared> = () => ({ resources: [], restartOn: {} });

/** After the install; deleted before it. */
export const afterInstall: Stage<pulumi.Resource[]> = () => [];
