// People edit their copy of a stock role, where no variable shows it. These are the edits that can be told from the text.
import { basename, dirname, sep } from "node:path";
import { FLAG_TYPES } from "../../../config/flags";
import { isMap } from "../../../config/values";
import { filesIn } from "../ansible/files";
import type { Note } from "../ansible/inventory";
import { tasksIn } from "../ansible/playbook";
import { parseAnsibleYaml } from "../ansible/values";

const STOCK_FLAGS = ["--cluster-init", "--data-dir", "--server", "--token", "--token-file", "--config", "--debug"];
const STOCK_TEMPLATE = /^(k3s[\w-]*\.service|k3s\.nft|content|http_proxy\.conf|(kube-?)?vip|metallb|calico|cilium)\b/;
const STOCK_PACKAGE = /^(apparmor|iptables|nftables|policycoreutils|kernel-|linux-modules-)|selinux/;
const PACKAGE_MODULES = ["package", "apt", "dnf", "yum", "pacman", "zypper", "apk"];

/** techno-tim's playbook adds a flag on a machine that it finds to have no disk. */
const FOR_NETWORK_BOOT = /\{% if is_pxe_booted.*?\{% endif %\}/s;

function flagsInUnit(text: string): string[] {
  const whole = /^ExecStart=(.*\\\n)*.*/m.exec(text)?.[0] ?? "";
  const command = whole.replace(/\{\{.*?\}\}/g, "").replace(FOR_NETWORK_BOOT, "");
  return (command.match(/--[a-z][\w-]*/g) ?? []).filter((flag) => !STOCK_FLAGS.includes(flag));
}

/** Tasks run other programs too, so only k3s's own flags count. k3s-io's tasks add these two by themselves. */
function flagsInTasks(tasks: unknown): string[] {
  const stock = [...STOCK_FLAGS, "--tls-san", "--prefer-bundled-bin"];
  const flags = JSON.stringify(tasks).match(/--[a-z][\w-]*/g) ?? [];
  return flags.filter((flag) => Object.hasOwn(FLAG_TYPES, flag.slice(2)) && !stock.includes(flag));
}

function packagesOf(task: Record<string, unknown>): string[] {
  const given = PACKAGE_MODULES.map((module) => task[module]).find(Boolean);
  const { name, pkg } = isMap(given) ? given : { name: /(?:name|pkg)=(\{\{.*?\}\}|\S+)/.exec(String(given))?.[1] };
  const names = /^\{\{\s*item\b/.test(String(name ?? pkg)) ? (task.loop ?? task.with_items) : (name ?? pkg);
  return [names].flat().filter((one): one is string => typeof one === "string" && one !== "*");
}

function tasksOrNone(text: string): Record<string, unknown>[] {
  try {
    return tasksIn(parseAnsibleYaml(text));
  } catch {
    // Ansible fails on such a file only if it is used.
    return [];
  }
}

/** `texts` holds the role's YAML files and templates, by path. */
export function noteRoleEdits(folder: string, texts: Map<string, string>): Note[] {
  const notes = (file: string, names: string[], why: string): Note[] => names.map((name) => ({ file, name, why }));
  const inTexts = [...texts]
    .filter(([file]) => file.startsWith(folder + sep))
    .flatMap(([file, text]) => {
      if (/k3s[\w-]*\.service\.j2$/.test(file))
        return notes(file, flagsInUnit(text), "is written in the unit's template, and is not imported");
      const tasks = file.includes(`${sep}tasks${sep}`) ? tasksOrNone(text) : [];
      const packages = tasks.flatMap(packagesOf).filter((name) => !STOCK_PACKAGE.test(name));
      return [
        ...notes(file, flagsInTasks(tasks), "is written in a task, and is not imported"),
        ...notes(file, packages, "is a package that the stock role does not install; list it in prep.packages"),
      ];
    });
  const added = filesIn(folder, ["molecule"]).filter(
    (file) => ["files", "templates"].includes(basename(dirname(file))) && !STOCK_TEMPLATE.test(basename(file)),
  );
  const why = "is not part of the stock role; if the nodes need it, list it in prep.files";
  return [...inTexts, ...added.map((file) => ({ file, name: "the whole file", why }))];
}
