// With --continue-on-error, Pulumi skips all that comes after a failure, and then runs its deletes all the same. Nothing
// has then drained those nodes or asked for consent, and a delete cannot tell the run from a destroy. A cluster that is
// made inside an `apply` of the failed resource would go entirely. Only a program that fails keeps Pulumi from deleting.
import * as pulumi from "@pulumi/pulumi";
import { onFailedResource } from "../providers/pulumi/sdk-internals";

/** A process that uses the Automation API runs many programs, each with a monitor of its own. */
const failedRuns = new WeakSet<object>();

onFailedResource(() => {
  const run = pulumi.runtime.getMonitor();
  if (!run || failedRuns.has(run)) return;
  failedRuns.add(run);
  void Promise.reject(new pulumi.RunError("Nothing is deleted in this run, because a resource has failed."));
});
