// tests/journeys/contract.test.ts runs the same cases on the lab.
import { afterAll, beforeAll, vi } from "vitest";
import type { World } from "../memory/world";
import { createWorld } from "../memory/world";
import { contract } from "./contract";
import { connect } from "./product";

const ADDRESSES = { server1: "192.0.2.1", server2: "192.0.2.2", agent1: "192.0.2.3" };
let world: World;

beforeAll(async () => {
  vi.spyOn(console, "log").mockReturnValue();
  world = await createWorld();
  for (const address of Object.values(ADDRESSES)) world.add(address);
});

afterAll(() => world.close());

contract({
  connect: (name, hostKey) => connect({ name, ssh: { host: ADDRESSES[name], hostKey } }),
  address: async (name) => ADDRESSES[name],
  artifacts: {},
  version: "v1.34.3+k3s1",
});
