// A gate may wait for long, and for the very nodes that the run is still working on.
import pLimit from "p-limit";
import { expect, onTestFinished, test, vi } from "vitest";
import { Link } from "../memory/connection";
import { maxPods, running, succeeds } from "./support";

/** As over SSH, each connection runs one script at a time. `hold` gives what a step has to wait for first. */
function inSeries(hold: (node: string, step: string) => Promise<void> | undefined) {
  const { logIn } = Link.prototype;
  const spy = vi.spyOn(Link.prototype, "logIn").mockImplementation(async function (this: Link, name, login) {
    const connection = await logIn.call(this, name, login);
    const [run, inTurn] = [connection.run.bind(connection), pLimit(1)];
    connection.run = (step, ...rest) => inTurn(() => Promise.resolve(hold(name, step)).then(() => run(step, ...rest)));
    return connection;
  });
  onTestFinished(() => spy.mockRestore());
}

test("a gate that waits for all nodes does not hold up the uncordon of another in its batch", async () => {
  const upgrade = { gate: "true", gateTimeout: 120, maxUnavailable: 2 };
  const { world, stack, cordoned, started } = await running("cp1 w1 w2", { upgrade });
  const gates: { atStart: string[]; atEnd: string[] }[] = [];
  async function awaitAllUncordoned() {
    const atStart = cordoned();
    for (let second = 0; second < upgrade.gateTimeout && cordoned().length > 0; second++) await world.wait(1);
    gates.push({ atStart, atEnd: cordoned() });
  }
  inSeries((node, step) => {
    if (step === "running the gate") return awaitAllUncordoned();
    return node === "w2" && step === "starting k3s" ? world.wait(30) : undefined;
  });

  await succeeds(stack.set("agentConfig", maxPods(50)).up());
  expect(started()).toEqual(["w1", "w2"]);
  expect(gates).toContainEqual({ atStart: ["w2"], atEnd: [] });
});
