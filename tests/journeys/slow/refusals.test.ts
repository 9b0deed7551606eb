import { expect, test } from "vitest";
import { journey } from "../../lab/harness";

journey("a refusal", { servers: 1, agents: 1, k3s: "instant" }, (lab) => {
  test("is all that Pulumi reports", async () => {
    await lab.up();
    await lab.configure((config) => (config.version = lab.versions.olderMinor));
    // Whether the program still has a call under way when the engine stops is a matter of chance.
    for (const command of [["preview"], ["preview"], ["up", "--yes"], ["up", "--yes"]]) {
      const { code, output } = await lab.pulumi(...command);
      expect(code).not.toBe(0);
      const [, diagnostics] = /^Diagnostics:\n([^]*?)\n\S/m.exec(output);
      expect(diagnostics.trim().split("\n")).toEqual([
        expect.stringContaining("Install (k3s-server1)"),
        expect.stringMatching(/'k3s-server1' has a problem: \S+ cannot go back to/),
      ]);
    }
  });
});
