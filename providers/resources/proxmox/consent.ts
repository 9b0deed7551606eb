// Comes before every machine. It passes on the consent to a replacement, and refuses edits that would lose a disk
// without being a replacement to the engine.
import * as z from "zod";
import { runOf } from "../../procedures/run";
import type { WithContext } from "../../pulumi/context";
import type { WithOutlook } from "../../pulumi/preview";
import { outlookIn } from "../../pulumi/preview";
import { defineProvider } from "../../pulumi/provider";

/** `disks` are a VM's, in the order of their slots. */
const shape = z.object({
  type: z.string(),
  disks: z.array(z.object({ storage: z.string(), size: z.number() })).optional(),
});

const inputs = z.object({
  cluster: z.string(),
  machines: z.record(z.string(), shape),
});

const context = z.object({ replace: z.string().optional() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type ConsentArgs = WithContext<Inputs, Context> & WithOutlook;
export type Shape = z.output<typeof shape>;

function refusalOf(name: string, before: Shape, after: Shape, mayReplace: boolean): string | undefined {
  if (before.type !== after.type) {
    return `${name}: a ${before.type} cannot become a ${after.type}. Add a node or a pool under a new name, then remove this one.`;
  }
  const isKept = ({ storage, size }: NonNullable<Shape["disks"]>[number], slot: number): boolean => {
    const now = after.disks?.[slot];
    return now?.storage === storage && now.size >= size;
  };
  if (mayReplace || (before.disks ?? []).every(isKept)) return undefined;
  return `${name}: a VM's disks can only grow, or be added at the end. Undo the change, or start with blank disks by k3s:proxmox.replace: ${name}.`;
}

export const consentProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  apply: () => Promise.resolve({}),
  check(olds, news, { replace }) {
    const { cluster, machines: wanted } = news as Inputs;
    const earlier = (olds as Partial<Inputs>).machines ?? {};
    runOf({ cluster }).mayReplaceMachineOf = replace;
    runOf({ cluster }).outlook = outlookIn(news);
    const judged = Object.entries(wanted).map(([name, asked]) => {
      const before = earlier[name] ?? asked;
      // A machine that is held keeps its disks for now.
      const after = replace && replace !== name ? { ...before, type: asked.type } : asked;
      return { name, after, reason: refusalOf(name, before, after, replace === name) };
    });
    return {
      inputs: { ...news, machines: Object.fromEntries(judged.map(({ name, after }) => [name, after])) },
      refusals: judged.flatMap(({ reason }) => (reason ? { property: "machines", reason } : [])),
    };
  },
});
