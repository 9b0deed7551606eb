import {
  lstatSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { merged, mergeInto } from "../../../cli/operations/merge-kubeconfig";
import { kubeconfigOf } from "../../../providers/kubernetes/kubeconfig";

const ours = (name = "prod", { ca = "CA", server = "https://192.0.2.1:6443", key = "KEY" } = {}) =>
  kubeconfigOf(name, server, { ca, certificate: "CERT", key });

const HOME = `# Mine.
apiVersion: v1
clusters:
- cluster:
    server: https://home.example # by VPN
  name: home
contexts:
- context:
    cluster: home
    user: me
  name: home
current-context: home
kind: Config
users:
- name: me
  user:
    token: "0123"
`;

test("a merge only adds lines, and a second one changes nothing", () => {
  const text = merged(HOME, ours());
  const lines = text.split("\n");
  expect(HOME.split("\n").filter((line) => !lines.includes(line))).toEqual([]);
  expect(parse(text)).toMatchObject({ "current-context": "home", users: [{ name: "me" }, ours().users[0]] });
  expect(merged(text, ours())).toBe(text);
});

test.each([
  ["an empty file", ""],
  ["only a comment", "# nothing yet"],
  [
    "kubectl's empty config",
    'apiVersion: v1\nclusters: null\ncontexts: null\ncurrent-context: ""\nkind: Config\nusers: null\n',
  ],
  [
    "empty lists with CRLF and a byte order mark",
    "\uFEFFapiVersion: v1\r\nkind: Config\r\nclusters: []\r\nusers: []\r\n",
  ],
])("%s gets the context, as its current one", (_what, text) => {
  expect(parse(merged(text, ours()))).toEqual(ours());
});

test("JSON stays JSON", () => {
  expect(JSON.parse(merged(JSON.stringify(parse(HOME)), ours()))).toEqual(parse(merged(HOME, ours())));
});

test("our own entries get the new address and key, and keep their namespace", () => {
  const earlier = ours();
  Object.assign(earlier.contexts[0].context, { namespace: "shop" });
  const now = ours("prod", { server: "https://127.0.0.1:20000", key: "NEW" });
  expect(parse(merged(stringify(earlier), now))).toEqual({ ...now, contexts: earlier.contexts });
});

test.each(["home", "me"])("another's entry named %s is replaced only by force", (name) => {
  expect(() => merged(HOME, ours(name))).toThrow("--context");
  expect(parse(merged(HOME, ours(name), { replace: true })).users).toContainEqual(ours(name).users[0]);
});

test("a linked file is written through and made private, and a broken one is left alone", () => {
  const folder = mkdtempSync(join(tmpdir(), "kubeconfig-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [real, link] = [join(folder, "real"), join(folder, "link")];
  writeFileSync(real, HOME, { mode: 0o644 });
  symlinkSync(real, link);
  mergeInto(link, ours(), {});
  expect([lstatSync(link).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([true, 0o600]);
  expect(readFileSync(real, "utf8")).toContain("KEY");

  for (const text of ["users: [hunter2", "kind: Deployment\n", "just words"]) {
    writeFileSync(real, text);
    expect(() => mergeInto(link, ours(), {})).toThrow(
      /link was not changed: it is not (YAML: \w+ in line \d|a kubeconfig)\.$/,
    );
    expect([readFileSync(real, "utf8"), readdirSync(folder)]).toEqual([text, ["link", "real"]]);
  }
});
