// Edits a container's configuration file. Our lines go after the user's, where LXC lets them win, so theirs never change.

export const WANTED = {
  "lxc.apparmor.profile": "unconfined",
  "lxc.cgroup2.devices.allow": "a",
  "lxc.cap.drop": "",
  "lxc.mount.auto": "proc:rw sys:rw",
} as const;

type Key = keyof typeof WANTED;

/** For each key that we added a line for: how many lines that say the same were the user's own. */
export type OwnLines = Partial<Record<Key, number>>;

const KEYS = Object.keys(WANTED) as Key[];
const HEADER = /^\[(?:pve:pending|[a-z][\w-]+)\]\s*$/i;

interface Setting {
  key: string;
  words: string[];
}

function settingIn(line: string): Setting | undefined {
  const [, key, value = ""] = /^(lxc\.[\w.-]+)(?::|\s*=)(.*)$/s.exec(line) ?? [];
  const unquoted = value.trim().replace(/^(["'])(.*)\1$/, "$2");
  return key ? { key, words: unquoted.split(/\s+/).filter(Boolean) } : undefined;
}

/** The lines of the main section with their line ends, and all that follows. */
function split(conf: string): { main: string[]; rest: string } {
  const all = conf.split(/(?<=\n)/);
  const header = all.findIndex((line) => HEADER.test(line));
  const end = header < 0 ? all.length : header;
  return { main: all.slice(0, end), rest: all.slice(end).join("") };
}

function says(setting: Setting | undefined, key: Key): boolean {
  const spelling = setting?.words.toSorted().join(" ");
  return setting?.key === key && spelling === WANTED[key];
}

/** Whether `key` ends up as k3s needs it, once LXC has read all of the settings. */
function holds(settings: Setting[], key: Key): boolean {
  const of = (...keys: string[]): Setting[] => settings.filter((setting) => keys.includes(setting.key));
  switch (key) {
    case "lxc.cgroup2.devices.allow": {
      const sweeping = of(key, "lxc.cgroup2.devices.deny").filter(({ words }) => (words[0] ?? "a") === "a");
      const last = sweeping.at(-1);
      return last?.key === key && ["a", "a *:* rwm"].includes(last.words.join(" "));
    }
    case "lxc.mount.auto": {
      const mounts = of(key).reduce<string[]>((all, { words }) => (words.length > 0 ? [...all, ...words] : []), []);
      return ["proc", "sys"].every((fs) => mounts.findLast((word) => word.split(":")[0] === fs) === `${fs}:rw`);
    }
    default:
      return says(of(key).at(-1), key);
  }
}

export function missingKeys(conf: string): Key[] {
  const settings = split(conf).main.flatMap((line) => settingIn(line) ?? []);
  return KEYS.filter((key) => !holds(settings, key));
}

/** Adds what is missing. `earlier` is what an earlier call gave, whether or not its edit was written. */
export function withLines(conf: string, earlier: OwnLines = {}): { conf: string; own: OwnLines } {
  const missing = missingKeys(conf);
  const { main, rest } = split(conf);
  const own = { ...earlier };
  for (const key of missing) {
    const count = main.filter((line) => says(settingIn(line), key)).length;
    own[key] = Math.min(count, earlier[key] ?? count);
  }
  const end = main.findLastIndex((line) => line.trim() !== "") + 1;
  const head = main.slice(0, end).join("");
  const added = missing.map((key) => `${key}: ${WANTED[key]}\n`).join("");
  const lineEnd = added && /[^\n]$/.test(head) ? "\n" : "";
  return { conf: head + lineEnd + added + main.slice(end).join("") + rest, own };
}

export function withoutLines(conf: string, own: OwnLines): string {
  const { main, rest } = split(conf);
  const ours = KEYS.flatMap((key) =>
    main.flatMap((line, index) => (says(settingIn(line), key) ? index : [])).slice(own[key] ?? Infinity),
  );
  return main.filter((_, index) => !ours.includes(index)).join("") + rest;
}

/** Such as `backup`, while Proxmox is at work on the container. */
export function lockIn(conf: string): string | undefined {
  return /^lock:[ \t]*(\S+)/m.exec(split(conf).main.join(""))?.[1];
}

/** The ordinary options of the main section, such as `memory`. */
export function optionsIn(conf: string): Map<string, string> {
  const found = split(conf).main.flatMap((line) => [...line.matchAll(/^([a-z][a-z_]*\d*):\s*(.*?)\s*$/g)]);
  return new Map(found.map(([, name = "", value = ""]) => [name, value]));
}
