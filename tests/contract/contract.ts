// What the in-memory machines and the lab's nodes must agree on. The cases build on each other.
import { describe } from "vitest";
import { hostCases } from "./host";
import { k3sCases } from "./k3s";
import type { Machine } from "./product";
import { shellCases } from "./shell";

export type Name = "server1" | "server2" | "agent1";

/** Three blank machines. */
export interface Machines {
  connect(name: Name, hostKey?: string): Promise<Machine>;
  address(name: Name): Promise<string>;
  /** As `k3s:artifacts`. */
  artifacts: { folder?: string };
  version: string;
}

export function contract(machines: Machines): void {
  describe("the shell", () => shellCases(machines));
  describe("the host", () => hostCases(machines));
  describe("k3s", () => k3sCases(machines));
}
