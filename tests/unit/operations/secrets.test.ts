import { expect, test } from "vitest";
import { parse } from "yaml";
import { scrubber, secretsAmong, withoutSecretKeys } from "../../../cli/secrets";

const encrypted = (value) => ({ plaintext: JSON.stringify(value) });

test("a state gives its secrets and their parts, but no address or switch", () => {
  const inputs = {
    token: encrypted(`K10${"a".repeat(64)}::server:the-token`),
    config: {
      "datastore-endpoint": encrypted("mysql://k3s:db-pass@tcp(db:3306)/k3s"),
      debug: encrypted("true"),
      "node-ip": "192.0.2.1",
    },
    env: { HTTP_PROXY: encrypted("http://me:proxy-pass@proxy:3128"), NO_PROXY: encrypted(["192.0.2.1"]) },
    files: {
      "/registries.yaml": { content: encrypted("configs: { r: { auth: { username: root, password: pull-pass } } }") },
    },
  };
  const secrets = secretsAmong([{ urn: "x/k3s:Install::k3s-cp1", inputs }]);
  expect(scrubber(secrets)("the-token db-pass proxy-pass pull-pass root 192.0.2.1 true")).toBe(
    "[secret] [secret] [secret] [secret] root 192.0.2.1 true",
  );
});

test("a config keeps its settings, and loses secret values however they are written", () => {
  const { text, secrets } = withoutSecretKeys(`# the old token was hunter2
token: >-
  two
  lines
agent-token: 1234
etcd-s3-secret-key: &key abc
secrets-encryption: true
token-file: /etc/token
vpn-auth: name=tailscale,joinKey=tskey
`);
  expect(text).not.toContain("hunter2");
  expect(parse(text)).toEqual({
    token: "[secret]",
    "agent-token": "[secret]",
    "etcd-s3-secret-key": "[secret]",
    "secrets-encryption": true,
    "token-file": "/etc/token",
    "vpn-auth": "[secret]",
  });
  expect(secrets).toEqual(["two lines", "1234", "abc", "name=tailscale,joinKey=tskey"]);
  expect(withoutSecretKeys('token: "unclosed')).toBeUndefined();
});

test("a known secret is hidden in each form that a log may have it in", () => {
  const secret = `it's "50%" $&`;
  const forms = [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret), btoa(secret)];
  expect(scrubber(["it's", secret])(forms.join(" "))).toBe("[secret] [secret] [secret] [secret]");
});

test.each([
  `joining with K10${"0".repeat(64)}::node:hunter22`,
  "dial postgres://k3s:hunter22@db/k3s",
  "-----BEGIN EC PRIVATE KEY-----\nhunter22\n-----END EC PRIVATE KEY-----",
  "Authorization: Bearer hunter22hunter22",
  "eyJhbGciOi.hunter22.c2ln",
  "k3s server --etcd-s3-secret-key=hunter22 --debug",
  'level=info password="a hunter22"',
  '{"K3S_TOKEN":"hunter22"}',
  String.raw`"k3s.io/node-env": "{\"AWS_SECRET_ACCESS_KEY\":\"hunter22\"}"`,
  "token: hunter22",
])("an unknown secret is hidden by its look: %s", (text) => {
  expect(scrubber([])(text)).not.toContain("hunter22");
});

test("errors about secrets stay readable", () => {
  const text =
    'failed to get token: unauthorized; secrets "w1.node-password.k3s" not found; https://192.0.2.1:6443/cacerts';
  expect(scrubber([])(text)).toBe(text);
});
