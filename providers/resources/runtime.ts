// The host's own container runtime, readied for k3s.
import * as z from "zod";
import { Failure } from "../common/report";
import { applySubjects, reconcile } from "../host/changes";
import { hostFlags } from "../host/k3s/host-flags";
import { hasJoined } from "../host/k3s/state";
import type { RuntimeInputs } from "../host/runtime/external-runtime";
import {
  awaitSocket,
  driverOf,
  EMBEDDED_SOCKET,
  holds,
  runtimeInputs,
  runtimeService,
  runtimeSettings,
} from "../host/runtime/external-runtime";
import { isRuntimeInstalled, notInstalled, runtimeChangeRefusal } from "../host/runtime/installed";
import { ownerOf } from "../ledger/subject";
import { fromSubjects, nodeProvider } from "../pulumi/node-provider";
import { sh } from "../ssh/shell";

/** Empty when the kubelet is left to ask the runtime. */
const results = z.object({ driver: z.string().optional() });

export type RuntimeResults = z.output<typeof results>;

const subjects = fromSubjects(runtimeInputs, [runtimeSettings, runtimeService]);

export const externalRuntimeProvider = nodeProvider<RuntimeInputs, RuntimeResults>({
  inputs: runtimeInputs,
  results,
  owns: [runtimeService.name, runtimeSettings.name],

  check(olds, news) {
    if (!olds.type || (olds.type === news.type && olds.socket === news.socket)) return {};
    return { refusals: [{ property: "type", reason: runtimeChangeRefusal((news as RuntimeInputs).node.name) }] };
  },

  async apply(machine, given) {
    const [isInstalled, hasEmbedded, joined] = await Promise.all([
      isRuntimeInstalled(machine, given),
      holds(machine, sh`[ -S ${EMBEDDED_SOCKET} ]`),
      hasJoined(machine),
    ]);
    if (!isInstalled) throw new Failure(`${machine.name}: ${Object.values(notInstalled(given)).join(". ")}`);
    if (hasEmbedded && joined) throw new Failure(`${machine.name}: ${runtimeChangeRefusal(machine.name)}`);

    await applySubjects(machine, given, [runtimeSettings, runtimeService]);
    await awaitSocket(machine, given);
    const driver = await driverOf(machine, given);
    const flags = driver ? [hostFlags("runtime", { "kubelet-arg": [`cgroup-driver=${driver}`] })] : [];
    await reconcile(machine, ownerOf(given.node, runtimeService.name, "driver"), flags);
    return { driver };
  },

  async inspect(machine, state) {
    const drift = await subjects.inspect(machine, state);
    // Asking a Docker that is stopped would start it.
    if (drift.length > 0 || !state.driver) return drift;
    const driver = await driverOf(machine, state);
    return driver === state.driver ? [] : [`the cgroup driver of ${state.type} is now ${driver}`];
  },
});
