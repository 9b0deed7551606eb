// Deletes what the `delete` list of a standalone `Addons` names. Each version of the list is a resource of its own, and
// the work is done when the previous one is deleted. That comes after Pulumi has pruned the objects that depend on it:
// a namespace must outlast the uninstall of its Helm release, and a CRD that of its objects.
import * as z from "zod";
import { deleteObjects, hasKubectl } from "../../procedures/addons/local-kubectl";
import { runOf } from "../../procedures/run";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";

const inputs = z.object({
  /** The same for all lists of one component on one cluster. */
  cluster: z.string(),
  delete: z.array(z.string()),
});

const context = z.object({ kubeconfig: z.string() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type DeletionsArgs = WithContext<Inputs, Context>;

export const deletionsProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,

  async check(olds, news, { kubeconfig }) {
    const given = inputs.parse(news);
    if (kubeconfig) runOf(given).addonDeletions = { kubeconfig, titles: given.delete };
    const isNewList = !("delete" in olds) && given.delete.length > 0;
    if (!isNewList || (await hasKubectl())) return {};
    return {
      refusals: [{ property: "delete", reason: "`delete` needs kubectl. Install it, or add it to your PATH." }],
    };
  },

  apply: () => Promise.resolve({}),

  async remove(previous) {
    // A `destroy` has no current list, and so deletes nothing here.
    const current = runOf(previous).addonDeletions;
    if (!current) return;
    const added = current.titles.filter((title) => !previous.delete.includes(title));
    await deleteObjects(current.kubeconfig, added);
  },
});
