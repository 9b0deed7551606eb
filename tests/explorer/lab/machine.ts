// A container of the lab as one of the explorer's machines.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import type { Lab, Snapshot } from "../../lab/harness";
import { parseSnapshot, snapshotScript } from "../../lab/harness/snapshot";
import type { MachineSight } from "../ground";
import type { Deed } from "../steps";
import { Console } from "./console";

const HOST_KEY = "/etc/ssh/ssh_host_ed25519_key";
const BINARY = "/usr/local/bin/k3s";
const WITNESS = "/usr/lib/lab/witness";
const DROP_IN = `[Service]\nExecStartPre=${WITNESS} starting\nExecStartPost=${WITNESS} up\nExecStopPost=${WITNESS} down\n`;

/** Sets `unit` and `state`. A unit whose file is gone may still run. */
const FIND_UNIT = `unit= state=
for each in k3s k3s-agent; do
  now=$(systemctl show -p ActiveState --value $each)
  if [ -e /etc/systemd/system/$each.service ] || [ "$now" != inactive ]; then unit=$each state=$now; break; fi
done`;

const SURVEY = `${FIND_UNIT}
echo "$state"
[ "$state" != active ] || "/proc/$(systemctl show -p MainPID --value $unit)/exe" --version | head -n 1 | tr -d '\\n'; echo
data=$(sed -n 's/^data-dir: "\\(.*\\)"$/\\1/p' /etc/rancher/k3s/config.yaml || :)
data=\${data:-/var/lib/rancher/k3s}/server
if [ -d $data/db/etcd/member/wal ]; then echo etcd; elif [ -f $data/db/state.db ]; then echo sqlite; else echo; fi
echo "$(cksum <$data/tls/server-ca.crt)"
echo "$(cat $data/token)"
cat /run/explorer-flags || :`;

const SERVICE = { "": "absent", active: "running", activating: "starting" };

/** k3s may be between two tries, which are 5 s apart. One that cannot start uses up all of this. */
const START_SECONDS = 12;

function flagsIn(configFiles: string): Record<string, string[]> {
  const entries = parseAllDocuments(configFiles).flatMap((file) => Object.entries(file.toJS() ?? {}));
  return Object.fromEntries(entries.map(([flag, value]) => [flag, [value].flat().map(String)]));
}

export class LabMachine {
  readonly console: Console;
  address!: string;
  hostKey!: string;
  #asFound!: Snapshot;
  #isTouchedByHand = false;

  constructor(
    private readonly lab: Lab,
    /** Its name in the lab. */
    readonly node: string,
  ) {
    this.console = new Console(node);
  }

  /** Takes a new container as it is found. Its witness lies outside all that a snapshot covers. */
  async takeOver(): Promise<this> {
    const witness = await readFile(join(import.meta.dirname, "witness.sh"), "base64");
    await this.console.output(`echo ${witness} | base64 -d >${WITNESS}; chmod +x ${WITNESS}
for unit in k3s k3s-agent; do
  mkdir -p /usr/lib/systemd/system/$unit.service.d
  echo '${DROP_IN}' >/usr/lib/systemd/system/$unit.service.d/witness.conf
done`);
    this.address ??= await this.lab.address(this.node);
    this.hostKey = (await this.read(`${HOST_KEY}.pub`)).trim();
    this.#asFound = await this.#snapshot();
    return this;
  }

  /** Makes it blank for the next sequence, which needs a new container only if something is left. */
  async clear(): Promise<void> {
    await this.powerOn();
    if (!this.#isTouchedByHand && (await this.differences()).length === 0) return;
    this.#isTouchedByHand = false;
    this.address = undefined;
    await this.#wipe(false);
  }

  async read(path: string): Promise<string | undefined> {
    const { status, stdout } = await this.console.run(`cat '${path}'`);
    return status === 0 ? stdout : undefined;
  }

  async differences(): Promise<string[]> {
    const [before, now] = [this.#asFound, await this.#snapshot()];
    return Object.keys({ ...before, ...now })
      .sort()
      .flatMap((key) => {
        if (before[key] === now[key]) return [];
        return `${!(key in before) ? "added" : key in now ? "changed" : "removed"} ${key.replace(/^file /, "")}`;
      });
  }

  async look(): Promise<MachineSight> {
    const [state, version, kind, identity, token, ...configFiles] = (await this.console.output(SURVEY)).split("\n");
    const release = /v1\S+/.exec(version)?.[0];
    return {
      address: this.address,
      hostKey: this.hostKey,
      service: SERVICE[state] ?? "stopped",
      running: release && { release, flags: flagsIn(configFiles.join("\n")) },
      data: kind ? { kind: kind as "etcd" | "sqlite", identity, token: token.split(":server:")[1] } : undefined,
    };
  }

  async awaitK3s(): Promise<void> {
    await this.console.output(`for second in $(seq ${START_SECONDS}); do
${FIND_UNIT}
[ "$state" = activating ] || break; sleep 1; done`);
  }

  /** Gives the function that ends the crashes, and tells whether there was one. */
  async crashK3s(): Promise<() => Promise<boolean>> {
    await this.console.output(": >/var/tmp/explorer-crash");
    return async () => (await this.console.output("cat /var/tmp/explorer-crash; rm /var/tmp/explorer-crash")) !== "";
  }

  /** When k3s went down and came up, since this was last asked. */
  async takeOutages(): Promise<{ at: number; isUp: boolean }[]> {
    const log = await this.console.output("cat /var/tmp/explorer-outages || :; rm -f /var/tmp/explorer-outages");
    return [...log.matchAll(/(\d+) (\w+)/g)].map(([, at, what]) => ({ at: Number(at), isUp: what === "up" }));
  }

  async powerOn(): Promise<void> {
    this.console.close();
    await this.lab.start(this.node);
  }

  async act(deed: Deed): Promise<void> {
    this.#isTouchedByHand ||= deed.what === "renumber" || "path" in deed;
    const onUnit = (verb: string) => this.console.run(`${FIND_UNIT}\nsystemctl ${verb} $unit`);
    if (deed.what === "stop") await onUnit("stop");
    if (deed.what === "start") await onUnit("start --no-block");
    if (deed.what === "reboot") await this.#restart();
    if (deed.what === "wipe") await this.#wipe(deed.keepsHostKey);
    if (deed.what === "renumber") await this.#renumber(deed.to);
    if (deed.what === "append") await this.console.output(`echo '# by hand' >>${deed.path}`);
    if (deed.what === "overwrite") await this.console.output(`echo '# by hand' >${deed.path}`);
    if (deed.what === "delete") await this.console.output(`rm ${deed.path}`);
    if (deed.what === "binary") {
      await onUnit("stop");
      const stdin = await readFile(join(this.lab.mirrorDir, deed.version, "k3s"));
      await this.lab.exec(this.node, `cat >${BINARY}; chmod 755 ${BINARY}`, { stdin });
      await onUnit("start --no-block");
    }
  }

  async #snapshot(): Promise<Snapshot> {
    return parseSnapshot(await this.lab.exec(this.node, `sh -c "$(cat)"`, { stdin: snapshotScript }));
  }

  /** With the power cut, and at the address that it has by now. */
  async #restart(): Promise<void> {
    await this.lab.stop(this.node);
    const path = join(this.lab.scratch, "../nodes", this.node, "config");
    const config = await readFile(path, "utf8");
    await writeFile(path, config.replace(/(ipv4\.address = )[\d.]+/, `$1${this.address}`));
    await this.powerOn();
  }

  async #renumber(to?: string): Promise<void> {
    const from = new RegExp(`\\b${this.address.replaceAll(".", "\\.")}\\b`, "g");
    this.address = to ?? this.address.replace(/\d+(?=\.\d+$)/, (third) => String(Number(third) + 10));
    const entries = Object.entries(this.#asFound).map(([key, value]) => [key.replace(from, this.address), value]);
    this.#asFound = Object.fromEntries(entries);
    await this.#restart();
  }

  async #wipe(keepsHostKey: boolean): Promise<void> {
    const keys = keepsHostKey && (await this.console.output(`tar -c ${HOST_KEY} ${HOST_KEY}.pub | base64 -w 0`));
    this.console.close();
    await this.lab.wipe(this.node);
    if (keys) await this.console.output(`echo ${keys} | base64 -d | tar -x -C /; systemctl restart ssh`);
    if (this.address && this.address !== (await this.lab.address(this.node))) await this.#restart();
    await this.takeOver();
  }
}
