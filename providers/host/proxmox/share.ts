// What a container cannot do for itself, because the kernel is the hypervisor's.
import * as z from "zod";
import { fingerprint } from "../../common/fingerprint";
import type { Subject } from "../../ledger/subject";
import { sysctlItems } from "../prep/sysctls";
import { moduleItems } from "../prep/system/modules";

const values = z.record(z.string(), z.string());

export const share = z.object({ modules: z.array(z.string()), floors: values, exact: values.default({}) });

export type Share = z.output<typeof share>;

/** Named after their content, so that nodes that need the same things own one file together. */
const fileName = (content: unknown): string => `k3s-pulumi-${fingerprint(content).slice(0, 8)}`;

/** Modules come first, because some sysctls exist only once theirs is loaded. */
export const SHARE_SUBJECTS: Subject<Share>[] = [
  { name: "modules", wanted: (hypervisor, { modules }) => moduleItems(hypervisor, modules, fileName(modules)) },
  {
    name: "sysctls",
    wanted: (hypervisor, { floors, exact }) => sysctlItems(hypervisor, { floors, exact }, fileName({ floors, exact })),
  },
];
