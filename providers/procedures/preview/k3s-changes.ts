// What an edit does to a node's k3s, told from the state as `decide` would tell it from the node. Pure.
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { FlagValues } from "../../host/k3s/host-flags";
import type { InstallInputs, InstallState } from "../../host/k3s/settings";
import { stepsBetween } from "../../host/k3s/upgrade-path";
import { decide } from "../node/decide";
import type { Observation } from "../node/observe";
import type { Change, Effect } from "../../common/impact";

export interface Foresight {
  via: string[];
  /** The flags whose new values are secret. An old value is never shown, since nothing tells whether it was. */
  secretFlags: string[];
  /** Whether a preview knows this value. */
  isKnown: (value: unknown) => boolean;
  /** Why the node may not be as the state says. */
  doubts: string[];
}

type Edit = "added" | "removed" | "changed";

function editsOf<T>(before: Record<string, T>, after: Record<string, T>): [key: string, edit: Edit][] {
  return Object.keys({ ...before, ...after })
    .filter((key) => !isDeepStrictEqual(before[key], after[key]))
    .map((key) => [key, key in before ? (key in after ? "changed" : "removed") : "added"]);
}

function listChanges(flag: string, before: string[], after: string[]): string[] {
  const nameOf = (item: string): string => (flag.endsWith("-arg") ? ` ${item.split("=")[0]}` : "");
  const added = after.filter((item) => !before.includes(item));
  const removed = before.filter((item) => !after.includes(item));
  const isReplaced = (item: string, others: string[]): boolean =>
    nameOf(item) !== "" && others.some((other) => nameOf(other) === nameOf(item));
  const texts = [
    ...added.map((item) => `${flag} ${item} ${isReplaced(item, removed) ? "set" : "added"}`),
    ...removed.filter((item) => !isReplaced(item, added)).map((item) => `${flag}${nameOf(item) || " item"} removed`),
  ];
  return texts.length > 0 ? texts : [`${flag} reordered`];
}

function flagChanges(before: FlagValues, after: FlagValues, { secretFlags, isKnown }: Foresight): Change[] {
  const describe = (flag: string, edit: Edit): string[] => {
    const [was = [], now = []] = [before[flag], after[flag]];
    if (secretFlags.includes(flag) || !isKnown(now)) return [`${flag} ${edit}`];
    if (!Array.isArray(now)) return [`${flag} set to ${now}`];
    return Array.isArray(was) ? listChanges(flag, was, now) : [`${flag} ${edit}`];
  };
  return editsOf(before, after).flatMap(([flag, edit]) => describe(flag, edit).map((text) => ({ topic: flag, text })));
}

const change = (text: string, topic = text): Change => ({ topic, text });

export const TOKEN_CHANGE = change("token changed");

function fileChanges(before: InstallInputs, after: InstallInputs, restarting: boolean): Change[] {
  const ofKind = ({ files }: InstallInputs): InstallInputs["files"] =>
    Object.fromEntries(Object.entries(files).filter(([, { restarts = true }]) => restarts === restarting));
  return editsOf(ofKind(before), ofKind(after)).map(([path, edit]) => change(`${basename(path)} ${edit}`, "files"));
}

const RESTART_CAUSES: Record<string, string> = { placement: "address or interface", cgroupDriver: "cgroup driver" };

export function releaseChange(from: string, to: string, via: string[]): Change {
  return change([from, ...stepsBetween(from, to, via), to].join(" → "));
}

/** One for each part of the stamp in `installFiles`, but for those that only the machine knows. */
export function restartingChanges(before: InstallInputs, after: InstallInputs, foresight: Foresight): Change[] {
  const differs = (key: keyof InstallInputs): boolean => !isDeepStrictEqual(before[key], after[key]);
  return [
    ...(differs("version") ? [releaseChange(before.version, after.version, foresight.via)] : []),
    ...flagChanges(before.config, after.config, foresight),
    ...editsOf(before.env, after.env).map(([name, edit]) => change(`variable ${name} ${edit}`, "variables")),
    ...fileChanges(before, after, true),
    ...editsOf(before.restartOn, after.restartOn).map(([key]) => change(`${RESTART_CAUSES[key] ?? key} changed`)),
    ...(differs("token") ? [TOKEN_CHANGE] : []),
    ...(differs("rotateCertificates") ? [change("rotateCertificates changed")] : []),
    ...(differs("datastore") ? [change(`datastore ${before.datastore} → ${after.datastore}`)] : []),
    ...(differs("airgapImages") ? [change(`airgap images ${after.airgapImages ? "added" : "removed"}`)] : []),
  ];
}

function liveChanges(before: InstallInputs, after: InstallInputs): Change[] {
  const label = ([name, edit]: [string, Edit]): string =>
    edit === "removed"
      ? `label ${name} removed`
      : `label ${name}=${after.labels[name]} ${edit === "added" ? edit : "set"}`;
  const setOf = (items: string[]): Record<string, true> => Object.fromEntries(items.map((item) => [item, true]));
  return [
    ...editsOf(before.labels, after.labels).map((edit) => change(label(edit), "labels")),
    ...editsOf(setOf(before.taints), setOf(after.taints)).map(([taint, edit]) =>
      change(`taint ${taint} ${edit}`, "taints"),
    ),
    ...fileChanges(before, after, false),
  ];
}

/** `after`, with the old value in place of each one that the preview does not know. */
export function knownPart(before: InstallInputs, after: InstallInputs, { isKnown }: Foresight): InstallInputs {
  const known = <T>(was: Record<string, T>, now: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(now).map(([key, value]) => [key, isKnown(value) ? value : (was[key] ?? value)]));
  return {
    ...after,
    token: isKnown(after.token) ? after.token : before.token,
    config: known(before.config, after.config),
    env: known(before.env, after.env),
    files: known(before.files, after.files),
    restartOn: known(before.restartOn, after.restartOn),
  };
}

/** What `observe` would find on a sound node that is as the state says, once the steps of `via` are taken. */
function expectedObservation(state: InstallState, wanted: InstallInputs, stale: Change[], via: string[]): Observation {
  const joined = state.release !== undefined;
  return {
    joined,
    unit: {
      exists: joined,
      enabled: joined,
      active: joined,
      running: joined,
      masked: false,
      installable: true,
      restarts: 0,
    },
    data: joined && state.datastore !== "external" ? state.datastore : undefined,
    version: stepsBetween(state.version, wanted.version, via).at(-1) ?? state.version,
    stale: stale.map(({ text }) => text),
    untidy: [],
  };
}

export function k3sEffects(state: InstallState, wanted: InstallInputs, foresight: Foresight): Effect[] {
  const node = wanted.node.name;
  const certain = restartingChanges(state, knownPart(state, wanted, foresight), foresight);
  const observed = expectedObservation(state, wanted, certain, foresight.via);
  // Preview has made its refusals by now.
  const action = decide(wanted, observed, { adopt: false, waive: ["etcd-patch"], restoring: false });
  if (action.type === "join") return [{ node, type: "install", text: `install k3s ${wanted.version}` }];

  const isUpgrade = observed.data !== undefined && state.version !== wanted.version;
  const snapshots = isUpgrade ? 1 + stepsBetween(state.version, wanted.version, foresight.via).length : 0;
  const unknown = restartingChanges(state, wanted, foresight).filter(
    ({ topic }) => !certain.some((each) => each.topic === topic),
  );
  // A server's certificate has the name that it is reached by.
  const hasNewHost = wanted.role === "server" && state.node.ssh.host !== wanted.node.ssh.host;
  const possible = [
    ...unknown.map(({ text }) => change(text.replace(/ \w+$/, " may change"))),
    ...(hasNewHost ? [change("host changed")] : []),
    ...foresight.doubts.map((doubt) => change(doubt, "repairs")),
  ];
  return [
    ...(action.type === "restart" ? [{ node, type: "restart", changes: certain, snapshots } as const] : []),
    ...(possible.length > 0 ? [{ node, type: "may restart", changes: possible } as const] : []),
    { node, type: "live", changes: liveChanges(state, wanted) },
  ];
}
