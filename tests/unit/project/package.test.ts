import { subset } from "semver";
import { expect, test } from "vitest";
import lock from "../../../package-lock.json";
import manifest from "../../../package.json";
import template from "../../../template/package.json";

const installed = Object.entries<{ dev?: boolean; hasInstallScript?: boolean; engines?: { node?: string } }>(
  lock.packages,
).filter(([, { dev }]) => !dev);

test("every dependency runs on every Node that the package names", () => {
  const narrower = installed.filter(([, { engines }]) => !subset(manifest.engines.node, engines?.node ?? "*"));
  expect(narrower.map(([path]) => path)).toEqual([]);
});

test("the template has the package's own versions, so that a project gets one copy of each SDK", () => {
  expect(manifest.dependencies).toMatchObject(template.dependencies);
  expect(manifest.devDependencies).toMatchObject(template.devDependencies);
});

test("the template answers for every install script, which pnpm would otherwise stop at", () => {
  const scripted = installed.filter(([, { hasInstallScript }]) => hasInstallScript);
  expect(scripted.map(([path]) => path.replace("node_modules/", ""))).toEqual(Object.keys(template.allowScripts));
});
