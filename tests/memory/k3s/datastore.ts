// What one etcd cluster or SQLite file holds.
import { randomUUID } from "node:crypto";
import { fromBytes, toBytes } from "../shell/command";

export interface Member {
  /** The Node's name and eight hex digits. */
  name: string;
  nodeName: string;
  address: string;
  isLearner: boolean;
}

export interface Condition {
  type: string;
  status: string;
  message?: string;
  lastHeartbeatTime?: string;
}

export interface NodeObject {
  metadata: {
    name: string;
    resourceVersion: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
    deletionTimestamp?: string;
  };
  spec: { unschedulable?: boolean; taints?: { key: string; value?: string; effect: string }[] };
  status: {
    conditions: Condition[];
    addresses: { type: string; address: string }[];
    nodeInfo: { kubeletVersion: string };
  };
}

export interface Pod {
  namespace: string;
  name: string;
  /** Absent while no Node can take it. */
  node?: string;
  /** The kind of its controller, or "none". */
  owner: "ReplicaSet" | "DaemonSet" | "none";
  emptyDir?: boolean;
}

export interface Budget {
  namespace: string;
  name: string;
  /** The names of the pods that it guards. */
  pods: string[];
  disruptionsAllowed: number;
}

export interface Volume {
  namespace: string;
  claim: string;
  node: string;
}

export interface LeaseObject {
  metadata: { name: string; resourceVersion?: string; annotations?: Record<string, string> };
  spec: { holderIdentity?: string; leaseDurationSeconds?: number; acquireTime?: string; renewTime?: string };
}

interface Objects {
  nodes: Record<string, NodeObject>;
  /** When each Node's kubelet last renewed its lease. */
  leases: Record<string, number>;
  /** The Leases in kube-system, by name. */
  locks: Record<string, LeaseObject>;
  /** By the Node's name. */
  passwords: Record<string, string>;
  pods: Pod[];
  budgets: Budget[];
  volumes: Volume[];
}

export const minorOf = (version: string): number => Number(version.split(".")[1]);

export class Datastore {
  /** Tells a restored copy from the datastore that it came from. */
  readonly key: string = randomUUID();
  /** Stands for the cluster's CA, so a restore keeps it and a second founding does not. */
  identity: string = randomUUID();
  /** The newest Kubernetes minor whose server has run on this data. */
  newestMinor = 0;
  /** The newest minor that all members have run together. An older etcd than that release's cannot start. */
  commonMinor = 0;
  revision = 0;
  members: Member[] = [];
  objects: Objects = { nodes: {}, leases: {}, locks: {}, passwords: {}, pods: [], budgets: [], volumes: [] };

  constructor(
    public kind: "etcd" | "sqlite",
    /** What the CA's keys are encrypted with. */
    public token: string,
  ) {}

  get voters(): Member[] {
    return this.members.filter((member) => !member.isLearner);
  }

  /** The bytes of a snapshot, or of state.db. */
  save(): string {
    return toBytes(JSON.stringify(this));
  }

  /** Nothing when the bytes are not a datastore's. */
  static load(bytes: string): Datastore | undefined {
    if (!bytes.startsWith("{") || !bytes.endsWith("}")) return undefined;
    return Object.assign(new Datastore("etcd", ""), JSON.parse(fromBytes(bytes)) as object);
  }

  copy(): Datastore {
    return Object.assign(new Datastore(this.kind, this.token), structuredClone({ ...this }));
  }

  /** The same data as a new etcd cluster, with no members yet. */
  asNewEtcd(): Datastore {
    const copy = structuredClone({ ...this, key: randomUUID(), kind: "etcd", members: [] });
    return Object.assign(new Datastore("etcd", ""), copy);
  }
}
