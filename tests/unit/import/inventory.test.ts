import { execFileSync, spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { loadInventory } from "../../../cli/import/ansible/load";
import { convertInventory } from "../../../cli/import/convert";
import { filesOf, fixture, folderWith } from "./folders";

function hostsOf(path) {
  const { inventory } = loadInventory(path);
  const valuesOf = (host) => [...inventory.variablesOf(host)].map(([name, { value }]) => [name, value]);
  return Object.fromEntries([...inventory.hosts].map(([name, host]) => [name, Object.fromEntries(valuesOf(host))]));
}

test("ranges, ports and Python literals are read as Ansible reads them", () => {
  const hosts = hostsOf(fixture("precedence"));
  expect(Object.keys(hosts).join(" ")).toBe("lone.example.com 2001:db8::1 web08 web09 web10 db-a db-c db-e");
  expect(hosts["2001:db8::1"].ansible_port).toBe(2201);
  expect(hosts["lone.example.com"]).toMatchObject({
    ansible_port: 2200,
    count: 3,
    on: true,
    word: "yes",
    spaced: "a b",
    list: [1, "two"],
    quoted: "a # b",
  });
});

test("variables follow Ansible's precedence", () => {
  const hosts = hostsOf(fixture("precedence"));
  expect(hosts.web08).toMatchObject({
    child: "web",
    later_name: "zone",
    all_file: "all file",
    group_file: "second",
    inline_host: "host",
    host_file: "host file",
  });
  expect(hosts.web08.replaced).toEqual({ b: false });
  expect(hosts.web09.priority).toBe("favoured");
});

test("every inventory in a folder is read, whatever its name", () => {
  const folder = folderWith({
    "k3s.prod": "[server]\na\n",
    "more.YML": "agent: { hosts: b }",
    "README.md": "# Hi\nthere you",
  });
  expect(Object.keys(hostsOf(folder))).toEqual(["a", "b"]);
});

describe.skipIf(spawnSync("ansible-inventory", ["--version"]).status !== 0)("ansible-inventory agrees", () => {
  test.each(["precedence/hosts", "k3s-io/inventory.yml", "techno-tim/hosts.ini", "kubespray"])("on %s", (name) => {
    const listing = execFileSync("ansible-inventory", ["--inventory", fixture(name), "--list"], { encoding: "utf8" });
    // We keep huge integers as text, which JSON would round.
    const { _meta, ...groups } = JSON.parse(listing.replace(/: (\d{16,})/g, ': "$1"'));
    expect(hostsOf(fixture(name))).toEqual(_meta.hostvars);
    const members = (group) => [...(groups[group]?.hosts ?? []), ...(groups[group]?.children ?? []).flatMap(members)];
    const { inventory } = loadInventory(fixture(name));
    for (const group of Object.keys(groups).filter((group) => !["all", "ungrouped"].includes(group))) {
      expect(inventory.members(group)).toEqual([...new Set(members(group))]);
    }
  });
});

describe.each(["k3s-io", "techno-tim", "kubespray"])("%s gives the same stack file", (name) => {
  const quoteValues = (text) =>
    text.replace(/(ansible_\w+=)(\S+)/g, '$1"$2"').replace(/^( *\w+: )([\w.+/-]+)$/gm, '$1"$2"');

  test.each([
    ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["a BOM", (text) => `\ufeff${text}`],
    ["comments", (text) => `# mine\n${text.replace(/^(\[.*\]|.*ansible_host.*)$(?<!")/gm, "$1  # note")}# end`],
    ["blank lines", (text) => `\n${text.replace(/\n(?=\S)/g, "\n\n")}\n\n`],
    ["quoted values", quoteValues],
  ])("with %s", (_how, resave) => {
    const files = Object.fromEntries(Object.entries(filesOf(name)).map(([path, text]) => [path, resave(text)]));
    expect(files).not.toEqual(filesOf(name));
    const [resaved, clean] = [folderWith(files), fixture(name)].map((path) => convertInventory(path).config);
    expect(resaved).toEqual(clean);
  });
});

test.each([
  [{ hosts: "[master]\na user\n" }, "hosts: line 2: a variable must be written as name=value"],
  [{ hosts: "[master]\na b='c\n" }, "line 2: a quote is not closed"],
  [{ hosts: "[my master]\na\n" }, "line 1: a section must be written as [name]"],
  [{ hosts: "[master:var]\n" }, ":var must be :vars or :children"],
  [{ hosts: "[a:children]\nb\n[b:children]\na\n" }, "line 4: the group a contains itself"],
  [{ hosts: "[master]\nn[1:99999999]\n" }, "1 to 5000 hosts"],
  [{ hosts: "[master]\nn[1:999]-[1:999]-[1:999]\n" }, "limit of 5000"],
  [{ hosts: "#!/bin/sh\n" }, "it is a script"],
  [{ hosts: "[web]\na\n" }, "has no server"],
  [{ hosts: Buffer.from("[master]\na\n", "utf16le") }, "save it as UTF-8"],
  [{ "hosts.yml": "server:\n  hosts: [a]\n" }, "server.hosts must be a map"],
  [{ "hosts.yml": "server:\n  host:\n    a:\n" }, "takes only hosts, vars and children"],
  [{ "hosts.yml": "server:\n  vars:\n    ansible_user:\u00a0ops\n" }, "server.vars has a non-breaking space"],
  [{ hosts: "[master]\na\n", "group_vars/all.yml": "a: 1\ntoken: {{ x }} y\n" }, "all.yml: line 2 is not valid YAML"],
])("a broken inventory is refused with the place and the cause: %#", (files, cause) => {
  expect(() => convertInventory(folderWith(files))).toThrow(cause);
});

describe("a variable that looks right but is not", () => {
  const imported = (line) => convertInventory(folderWith({ hosts: `[server]\na\n[server:vars]\n${line}\n` }));

  test("a comment after it stays in the value, as in Ansible, and is reported", () => {
    const { config, notes } = imported("token=abc  # rotated in May");
    expect(config.token).toBe("abc  # rotated in May");
    expect(notes).toMatchObject([{ name: "token", why: expect.stringContaining("ends in a comment") }]);
    expect(imported('token="a # b"  # quoted')).toMatchObject({ config: { token: "a # b" }, notes: [] });
  });

  test("a non-breaking space between flags is named", () => {
    const { notes } = imported("extra_server_args=--disable\u00a0traefik");
    expect(notes).toMatchObject([{ why: expect.stringContaining("non-breaking space") }]);
  });
});
