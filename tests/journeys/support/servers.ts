// Real servers in the lab's network: MinIO, a container registry and an HTTP proxy. They end with the lab.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Lab } from "../../lab/harness";
import { eventually } from "../../lab/harness";
import { checkout } from "../../lab/harness/process";
import { succeeds } from "./cluster";

const GATEWAY = "10.99.0.1";
/** The gateway's second address. Nodes reach private ones without their proxy. */
const PUBLIC = "203.0.113.10";

export const S3 = { endpoint: `${GATEWAY}:9000`, bucket: "backups", accessKey: "lab-key", secretKey: "lab/secret+key" };
export const REGISTRY = { host: `${PUBLIC}:5000`, username: "puller", password: 'pa$$ "word"' };
export const PROXY = `http://through:letmepass@${GATEWAY}:3128`;

const REGISTRY_PASSWORD_HASH = "$2b$04$9UZgriZNXcNoXo/9EII.pOoZ/2ihdELxO.n9J0pE1/iGhznNivA1a";

/** Runs a function of tests/lab/setup, and gives the cache that it fills. */
export function setUp(step: string) {
  const script = `set -e; . "$checkout/tests/lab/setup/all.sh"; ${step}; printf %s "$cache"`;
  return execFileSync("bash", ["-c", script], { env: { ...process.env, checkout }, encoding: "utf8" });
}

export const installServers = () => setUp("ensure_servers");

export class Servers {
  #proxy;

  constructor(private readonly lab: Lab) {}

  /** Self-signed, so it is its own CA. */
  get certificate() {
    return join(this.lab.scratch, "tls/public.crt");
  }

  get #key() {
    return join(this.lab.scratch, "tls/private.key");
  }

  get proxyLog() {
    return this.#proxy.output();
  }

  async start() {
    const cache = installServers();
    const subject = ["-subj", "/CN=lab", "-addext", `subjectAltName=IP:${GATEWAY},IP:${PUBLIC}`];
    const files = ["-keyout", this.#key, "-out", this.certificate];
    mkdirSync(join(this.lab.scratch, "tls"));
    execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, ...files], { stdio: "pipe" });
    await succeeds(this.lab.run("ip", "address", "add", `${PUBLIC}/32`, "dev", "lo"));
    this.#startProxy(join(cache, "servers/usr/bin/tinyproxy"));
    this.#startRegistry(join(cache, "servers/usr/bin/docker-registry"));
    await this.#startMinio(join(cache, "minio/bin/minio"));
  }

  /** The keys of the bucket's objects, in order. */
  async objects() {
    return [...(await this.#askS3("GET")).matchAll(/<Key>([^<]+)</g)].map(([, key]) => key);
  }

  #write(name: string, lines: string[]) {
    writeFileSync(join(this.lab.scratch, name), `${lines.join("\n")}\n`);
    return join(this.lab.scratch, name);
  }

  #startProxy(program: string) {
    const { hostname, port, username, password } = new URL(PROXY);
    const settings = [`Listen ${hostname}`, `Port ${port}`, `BasicAuth ${username} ${password}`, "LogLevel Connect"];
    this.#proxy = this.lab.spawn(program, "-d", "-c", this.#write("tinyproxy.conf", [...settings, "Timeout 60"]));
  }

  #startRegistry(program: string) {
    const users = this.#write("htpasswd", [`${REGISTRY.username}:${REGISTRY_PASSWORD_HASH}`]);
    const settings = {
      version: "0.1",
      storage: { filesystem: { rootdirectory: join(this.lab.scratch, "registry") } },
      auth: { htpasswd: { realm: "lab", path: users } },
      http: { addr: REGISTRY.host, tls: { certificate: this.certificate, key: this.#key } },
    };
    this.lab.spawn(program, "serve", this.#write("registry.yaml", [JSON.stringify(settings)]));
  }

  async #startMinio(program: string) {
    const login = { MINIO_ROOT_USER: S3.accessKey, MINIO_ROOT_PASSWORD: S3.secretKey };
    const env = { ...login, MINIO_UPDATE: "off", MINIO_BROWSER: "off", MINIO_CI_CD: "on" };
    const [tls, data] = ["tls", "minio"].map((name) => join(this.lab.scratch, name));
    const minio = this.lab.spawn(program, "server", "--address", S3.endpoint, "--certs-dir", tls, data, { env });
    await eventually(() => this.#askS3("PUT"), { timeout: 60_000 }).catch((error) => {
      throw new Error(`MinIO did not start:\n${minio.output()}`, { cause: error });
    });
  }

  #askS3(method: string) {
    const signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", `${S3.accessKey}:${S3.secretKey}`];
    const options = ["-sS", "--fail-with-body", "--noproxy", "*", "--cacert", this.certificate, "-X", method];
    const unsignedBody = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"];
    return succeeds(
      this.lab.run("curl", ...options, ...signed, ...unsignedBody, `https://${S3.endpoint}/${S3.bucket}`),
    );
  }

  readCertificate() {
    return readFileSync(this.certificate, "utf8");
  }
}
