// A PostgreSQL server in the lab's network, with one user who has a password. It ends with the lab.
import { join } from "node:path";
import type { Lab } from "../../lab/harness";
import { eventually } from "../../lab/harness";
import { succeeds } from "./cluster";
import { GATEWAY } from "./placeholders";
import { setUp } from "./servers";

// PostgreSQL refuses to run as root, and another user could not read root's cache.
const AS_NOBODY = ["unshare", "--map-user=65534", "--map-group=65534", "--ipc"];

export class PostgreSql {
  #programs = "";

  constructor(private readonly lab: Lab) {}

  async start(password: string) {
    const { lab } = this;
    if (lab.kind === "stand-in") setUp("ensure_kine");
    this.#programs = join(setUp("ensure_postgresql"), "postgresql/bin");
    const data = `--pgdata=${join(lab.scratch, "postgresql")}`;
    const initdb = [join(this.#programs, "initdb"), data, "--username=postgres", "--no-sync", "--no-locale", "-EUTF8"];
    await succeeds(lab.run(...AS_NOBODY, ...initdb));
    const access = 'printf "local all all trust\\nhost all k3s samenet scram-sha-256\\n" >postgresql/pg_hba.conf';
    await succeeds(lab.run("sh", "-c", access, { cwd: lab.scratch }));

    const settings = ["-h", GATEWAY, "-k", lab.scratch, "--fsync=off", "--dynamic-shared-memory-type=mmap"];
    const program = join(this.#programs, "postgres");
    const server = lab.spawn(...AS_NOBODY, program, "-D", join(lab.scratch, "postgresql"), ...settings);
    const createUser = () => this.query("postgres", `CREATE USER k3s CREATEDB PASSWORD $$${password}$$`);
    await eventually(createUser, { timeout: 60_000 }).catch((error) => {
      throw new Error(`PostgreSQL did not start:\n${server.output()}`, { cause: error });
    });
  }

  url(password: string, database: string) {
    return `postgres://k3s:${encodeURIComponent(password)}@${GATEWAY}:5432/${database}`;
  }

  async query(database: string, sql: string) {
    const psql = [join(this.#programs, "psql"), "-XAt", "-h", this.lab.scratch, "-U", "postgres"];
    return (await succeeds(this.lab.run(...psql, "-d", database, "-c", sql))).trim();
  }
}
