import { join } from "node:path";
import { format, resolveConfig } from "prettier";
import { expect, test } from "vitest";
import { editorSchema } from "../../scripts/reference/editor-schema";
import { manualPage } from "../../scripts/reference/manual-page";
import { listOptions } from "../../scripts/reference/options";

test.each([
  ["docs/configuration.md", manualPage()],
  ["stack.schema.json", JSON.stringify(editorSchema())],
])("%s is current; if not, run scripts/reference/write", async (path, content) => {
  const filepath = join(__dirname, "../..", path);
  await expect(await format(content, { ...(await resolveConfig(filepath)), filepath })).toMatchFileSnapshot(filepath);
});

test("every option says what it means and what a change does", () => {
  const options = listOptions();
  expect(options.map(({ path }) => path)).toContain("nodes.NAME.host");
  expect(options.filter(({ shape }) => !shape.description || !shape.change).map(({ path }) => path)).toEqual([]);
});
