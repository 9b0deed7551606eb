import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { pulumi } from "../../cli/pulumi";
import { provider } from "../../providers";
import { ourTypeOf, readJson, releases } from "./support/fixtures";
import { comparable, storedKey } from "./support/other-plugins";
import { type Registered, replay } from "./support/replay";
import { revealed, secretKeys } from "./support/secrets";
import { deployedNodes, programCommand } from "./support/today";

vi.mock("../../cli/pulumi");

// The state names the lab's addresses, so no ssh may start.
beforeAll(() => void vi.stubEnv("PATH", join(import.meta.dirname, "no-programs")));
afterAll(() => void vi.unstubAllEnvs());

/** The engine registers these by itself. */
const isDefaultProvider = ({ urn }) => /pulumi:providers:[^:]+::default/.test(urn);

const withoutId = (provider = "") => provider.replace(/::[^:]*$/, "");

describe.each(releases)("the state of $name", ({ stacks, types, programs }) => {
  test("the fixtures hold every resource type of that release", () => {
    const held = new Set(stacks.flatMap(({ resources }) => resources.flatMap((one) => ourTypeOf(one) ?? [])));
    expect([...held].sort()).toEqual(types);
  });

  // Stored kubeconfigs and hooks hold these command lines, which name a path beside `k3s-pulumi/provider`.
  test.each(Object.keys(programs))("the program %s is started in the same way", (name) => {
    expect(programCommand(name)).toEqual(programs[name]);
    expect(existsSync(join(import.meta.dirname, `../../providers/programs/${name}.ts`))).toBe(true);
  });

  describe.each(stacks)("stack $name", (stack) => {
    let resources: Registered[], kept: Registered[], outputs;

    beforeAll(async () => {
      ({ resources, outputs } = await replay(stack));
      kept = resources.filter(({ stored }) => stored);
    });

    test("nothing is deleted, and nothing is created but components", () => {
      const expected = stack.resources.filter((one) => !isDefaultProvider(one)).map(({ urn }) => urn);
      expect(kept.map(({ stored }) => stored.urn).sort()).toEqual(expected.sort());
      expect(resources.filter(({ stored, request }) => !stored && request.custom).map(({ urn }) => urn)).toEqual([]);
    });

    test("our providers accept today's inputs, and find no change", async () => {
      for (const { urn, inputs, stored } of kept.filter(({ stored }) => ourTypeOf(stored))) {
        const { check, diff } = provider(ourTypeOf(stored));
        const checked = await check(revealed(stored.inputs), revealed(inputs));
        expect(checked.failures ?? [], urn).toEqual([]);

        // The key in `__resource` follows the URN, and the engine adds the stub after `check`.
        const { __resource, __provider, ...given } = revealed(stored.inputs);
        expect(checked.inputs, urn).toMatchObject(given);
        expect(revealed(inputs).__provider, urn).toBe(__provider);

        const { changes, replaces = [] } = await diff(stored.id, revealed(stored.outputs), checked.inputs);
        expect({ changes, replaces }, urn).toEqual({ changes: false, replaces: [] });
      }
    });

    test("other plugins get the inputs that they had", () => {
      for (const { urn, inputs, stored } of kept.filter(({ stored }) => stored.custom && !ourTypeOf(stored))) {
        expect(comparable(stored.type, inputs), urn).toEqual(comparable(stored.type, stored.inputs));
      }
    });

    test("each resource keeps its provider, its secrets and what guards it from deletion", () => {
      const earlierUrn = (urn: string) => kept.find((one) => one.urn === urn)?.stored.urn;
      for (const { urn, request, inputs, guards, stored } of kept.filter(({ stored }) => stored.custom)) {
        const storedProvider = withoutId(stored.provider);
        expect(earlierUrn(withoutId(request.provider)) ?? "", urn).toBe(
          isDefaultProvider({ urn: storedProvider }) ? "" : storedProvider,
        );
        expect(secretKeys(inputs).map(storedKey), urn).toEqual(expect.arrayContaining(secretKeys(stored.inputs)));
        expect(request, urn).toMatchObject({
          additionalsecretoutputsList: expect.arrayContaining(stored.additionalSecretOutputs ?? []),
          // More of a container's settings are now changed through its hypervisor.
          ignorechangesList: stored.type.endsWith(":ContainerLegacy")
            ? expect.arrayContaining(stored.ignoreChanges)
            : (stored.ignoreChanges ?? []),
        });
        for (const [option, isSet] of Object.entries(guards)) {
          expect(isSet, `${option} of ${urn}`).toBe(Boolean(stored[option]));
        }
      }
    });

    test("the stack's outputs are the same", () => {
      const [root] = stack.resources;
      expect(revealed(outputs)).toMatchObject(revealed(root.outputs));
      expect(secretKeys(outputs)).toEqual(expect.arrayContaining(secretKeys(root.outputs)));
    });

    test("refresh reads each resource whole, or gets as far as its machine", async () => {
      for (const stored of stack.resources.filter(ourTypeOf)) {
        const state = revealed(stored.outputs);
        await provider(ourTypeOf(stored))
          .read(stored.id, state)
          .then(
            ({ props }) => expect(props, stored.urn).toEqual(state),
            ({ message }) => expect(message, stored.urn).toMatch(/spawn ssh ENOENT/),
          );
      }
    });

    test("the commands find the nodes", async () => {
      vi.mocked(pulumi).mockResolvedValue(JSON.stringify(readJson(stack.folder, "state.json")));
      const installs = stack.resources.filter((one) => ourTypeOf(one) === "Install");
      for (const { urn, inputs } of installs) {
        const { node, role, version, token } = revealed(inputs);
        // Empty for a node that is installed alone.
        const cluster = urn
          .split("::")
          .at(-1)
          .replace(new RegExp(`-?${node.name}$`), "");
        const found = await deployedNodes({ cluster });
        expect(found, urn).toContainEqual(expect.objectContaining({ node, role, version, token }));
      }
    });
  });
});
