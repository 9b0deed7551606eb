import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import { dirname, relative, resolve } from "node:path";
import ts from "typescript-eslint";

/** From the top down. A folder of providers/ imports only those after it. */
const PROVIDER_LAYERS = [
  "programs",
  "resources",
  "pulumi",
  "procedures",
  "kubernetes",
  "host",
  "ledger",
  "ssh",
  "common",
];

/** Judges an import by the file that it resolves to, type-only or not. */
const direction = {
  meta: { schema: [{ type: "array" }] },
  create(context) {
    const check = ({ source }) => {
      if (!source?.value?.startsWith(".")) return;
      const path = relative(import.meta.dirname, resolve(dirname(context.filename), source.value));
      const above = context.options[0].find((folder) => `${path}/`.startsWith(`${folder}/`));
      if (above)
        context.report({ node: source, message: `This layer may not import ${above}. See docs/architecture.md.` });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};

const forbidImports = (folder, forbidden) => ({
  files: [`${folder}/**/*.ts`],
  rules: { "layers/direction": ["error", forbidden] },
});

const forbidText = (pattern, message) => [
  { selector: `TemplateElement[value.raw=${pattern}]`, message },
  { selector: `Literal[value=${pattern}]`, message },
];

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  ts.configs.recommended,
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  {
    files: ["index.ts", "{config,components,providers,cli}/**/*.ts"],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
  },
  {
    files: ["tests/journeys/fixtures/library/*.js"],
    languageOptions: { sourceType: "commonjs" },
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
  { plugins: { layers: { rules: { direction } } } },
  forbidImports("config", ["components", "providers", "cli"]),
  forbidImports("providers", ["components", "cli"]),
  ...PROVIDER_LAYERS.map((layer, depth) => {
    const above = ["index", ...PROVIDER_LAYERS.slice(0, depth)].map((name) => `providers/${name}`);
    return forbidImports(`providers/${layer}`, ["components", "cli", ...above]);
  }),
  forbidImports("components", ["cli"]),
  forbidImports("cli", ["components"]),
  {
    files: ["providers/**/*.ts"],
    // The facts tell which manager runs, and adoption moves the files of k3s's own installer.
    ignores: [
      "providers/host/os/systemd*.ts",
      "providers/host/k3s/paths.ts",
      "providers/ssh/facts.ts",
      "providers/host/adoption/*",
    ],
    rules: {
      "no-restricted-syntax": [
        "error",
        ...forbidText("/systemctl|journalctl/", "Use the ServiceManager from servicesOf."),
        ...forbidText("/local.bin.k3s/", "Use pathsOf."),
      ],
    },
  },
);
