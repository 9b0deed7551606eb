// What the user has written, done and agreed to. It knows nothing of how the product works.
import { minorOf } from "../../config/version";
import { TOKENS, VERSIONS, roleOf } from "./edits";
import type { Config, Sight } from "./ground";
import type { Edit, NodeName, Outcome, Start } from "./steps";

export const MACHINES = ["cp1", "cp2", "cp3", "cp4", "w1", "w2"];

export function firstConfig({ nodes, datastore }: Start): Config {
  return {
    version: VERSIONS[0],
    token: TOKENS[0],
    startTimeout: 30,
    datastore: { type: datastore },
    nodes: Object.fromEntries(nodes.map((name) => [name, { role: roleOf(name) }])),
  };
}

export function valueAt(config: Config, key: string) {
  return key.split(".").reduce((section, part) => section?.[part], config);
}

/** An edit inside a node that is not listed is dropped, and a node that is listed is not added again. */
export function edited(before: Config, edits: Edit[]): Config {
  const config = structuredClone(before);
  for (const [key, value] of edits) {
    const parts = key.split(".");
    if (parts[0] === "nodes" && value !== null && parts[1] in config.nodes === (parts.length === 2)) continue;
    if (value === null && valueAt(config, key) === undefined) continue;
    const last = parts.pop();
    const section = parts.reduce((parent, part) => (parent[part] ??= {}), config);
    if (value === null) delete section[last];
    else section[last] = structuredClone(value);
  }
  return config;
}

export class Model {
  /** The stack file before the last edit. */
  earlier?: Config;
  /** The stack file of the last `up` that got through all of it. */
  deployed: Config;
  /** The state before each run. */
  readonly states: string[] = [];
  readonly outcomes: Outcome[] = [];
  /** What was done and printed, to read after a failure. */
  readonly diary: string[] = [];

  /** After a change by hand or an edit of the state, only an `up --refresh` has to be true. */
  needsRefresh = false;
  /** Nothing has happened since a true `up` but reboots and commands that finished. */
  isAsWritten = true;
  /** A node may have files with which k3s does not start. */
  isChangedByHand = false;
  /** A rolling command has stopped halfway, and the same one again skips the nodes that it finished. */
  hasUnfinishedRoll = false;
  /** The cluster that must survive. Absent once the user has given it up, until there is another. */
  identity?: string;
  /** The user has destroyed so many servers that only a snapshot or a new cluster can help. */
  isBeyondRepair = false;
  /** The nodes that the user has unlisted or destroyed by name since the last true `up`. */
  readonly givenUp = new Set<NodeName>();
  /** The nodes that the user has taken out of the state, so that nothing can uninstall them unless they are listed. */
  readonly forgotten = new Set<NodeName>();
  /** The nodes whose unit file the user has deleted. */
  readonly withoutUnit = new Set<NodeName>();
  /** What the user has made of the file in `prep.files`. Once it is unlisted, an edited file is theirs to keep. */
  readonly editedExamples = new Map<NodeName, string>();
  /** The nodes that have had `removal.keepData`. */
  readonly keepingData = new Set<NodeName>();
  /** The newest minor release that has been seen running on each server's data. */
  readonly minors = new Map<NodeName, number>();
  /** The servers that the user has given an older minor release than that, until they are back on it. */
  readonly takenBack = new Set<NodeName>();
  /** The newest that all servers have reached. */
  commonMinor = 0;

  constructor(
    public config: Config,
    /** As of the end of the last step. */
    public sight: Sight,
  ) {
    this.deployed = config;
  }

  get listed(): NodeName[] {
    return Object.keys(this.config.nodes);
  }

  edit(edits: Edit[]): void {
    this.config = edited(this.config, edits);
  }
}

export function isPaused({ nodes }: Config, name: NodeName): boolean {
  return Boolean(nodes[name].paused || nodes[name].maintenance);
}

export function remember(model: Model, now: Sight): void {
  model.sight = now;
  for (const [name, { data, running }] of Object.entries(now.machines)) {
    if (!data) model.minors.delete(name);
    else if (running) model.minors.set(name, Math.max(minorOf(running.release), model.minors.get(name) ?? 0));
    if (!data || (running && minorOf(running.release) === model.minors.get(name))) model.takenBack.delete(name);
  }
  const holders = Object.values(now.machines).filter(({ data }) => data);
  if (holders.length === 0) [model.identity, model.commonMinor] = [undefined, 0];
  else model.identity ??= holders[0].data.identity;
  if (model.minors.size > 0) model.commonMinor = Math.max(model.commonMinor, Math.min(...model.minors.values()));
}
