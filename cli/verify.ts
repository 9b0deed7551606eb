import { InvalidArgumentError } from "commander";
import * as z from "zod";
import { RESOLV_CONF } from "../config/resolvers";
import { domainName } from "../config/sections/addon-options";
import { redact } from "../providers/common/report";
import { verifyCluster } from "../providers/procedures/verify";
import type { VerifiedCluster } from "../providers/procedures/verify/plan";
import type { CheckResult } from "../providers/procedures/verify/result";
import { hasPassed, renderResults } from "../providers/procedures/verify/result";
import { disconnectAll } from "../providers/ssh/pool";
import { pulumi } from "./pulumi";
import type { StackChoice, StackNode, StoredResource } from "./stack-nodes";
import { deployedResources, nodesAmong, stackCommand } from "./stack-nodes";
import { nameIn } from "./urn";

interface Options extends StackChoice {
  json?: boolean;
  image?: string;
  lookup?: string;
  wait: number;
}

const bag = z.record(z.string(), z.unknown()).default({});
const resource = z.object({ urn: z.string(), type: z.string(), id: z.string().optional(), inputs: bag, outputs: bag });
const optionalText = z.string().optional().catch(undefined);
const install = z.object({
  node: z.object({ cluster: z.string(), name: z.string() }),
  teardown: z.object({ floatingAddresses: z.array(z.string()).catch([]) }),
});

/** What the last `up` has deployed. It is read from the state, so that it also holds for a program of the user's own. */
export function deployedCluster(nodes: StackNode[], resources: StoredResource[]): VerifiedCluster {
  const all = z.array(resource).parse(resources);
  const installs = all.flatMap(({ urn, type, inputs }) =>
    type.endsWith("/k3s:Install") ? [{ urn, ...install.parse(inputs) }] : [],
  );
  const own = installs.filter(({ node }) => nodes.some((listed) => listed.node.cluster === node.cluster));
  const name = own[0] && nameIn(own[0].urn).slice(0, -own[0].node.name.length - 1);

  const addons = all.flatMap(({ urn, type, id }) => {
    const isOwn = urn.includes("k3s:index:Cluster$") && nameIn(urn).startsWith(`${name}:`);
    return isOwn && type.startsWith("kubernetes:") ? [`${type.split(":").at(-1)}/${id}`] : [];
  });
  // With several clusters, nothing says which of them the output belongs to.
  const outputs = own.length === installs.length ? all.find(({ type }) => type === "pulumi:pulumi:Stack")?.outputs : {};
  const file = z.object({ content: z.string() }).safeParse(nodes[0]?.files[RESOLV_CONF]).data;
  return {
    nodes,
    apiEndpoint: z.url().optional().catch(undefined).parse(outputs?.apiEndpoint),
    vip: own.flatMap(({ teardown }) => teardown.floatingAddresses)[0],
    upstreams: file?.content.match(/(?<=^nameserver )\S+/gm) ?? [],
    addons,
  };
}

/** `k3s:verify` as the stack file has it now, so that another image can be tried without an `up`. */
async function configured(stack: string | undefined): Promise<Pick<VerifiedCluster, "image" | "lookup">> {
  const settings = z.object({ image: optionalText, lookup: optionalText }).catch({});
  const config = z.object({ "k3s:verify": z.object({ objectValue: settings }).optional() });
  return config.parse(JSON.parse(await pulumi(["config", "--json"], { stack })))["k3s:verify"]?.objectValue ?? {};
}

async function readCluster(options: Options): Promise<VerifiedCluster> {
  const [resources, settings] = await Promise.all([deployedResources(options), configured(options.stack)]);
  const nodes = nodesAmong(resources, options.cluster);
  if (nodes.length === 0) throw new Error("There is no cluster to verify. Run `pulumi up` first.");
  const lookup = options.lookup ?? settings.lookup;
  const name = domainName.optional().safeParse(lookup);
  if (!name.success) throw new Error(`"${lookup}" is not a domain name.`);
  const image = options.image ?? settings.image;
  return { ...deployedCluster(nodes, resources), image, lookup: name.data };
}

async function verify(options: Options): Promise<void> {
  const cluster = await readCluster(options);
  const interruption = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) {
    process.once(name, () => {
      console.error("Removing what verify has made. Interrupt again to leave that to the next run.");
      interruption.abort();
    });
  }
  const report = (checks: CheckResult[]): void =>
    console.log(
      redact(options.json ? JSON.stringify({ ok: hasPassed(checks), checks }, null, 2) : renderResults(checks)),
    );
  const { signal } = interruption;
  try {
    const results = await verifyCluster(cluster, { seconds: options.wait, report, warn: console.error, signal });
    if (!hasPassed(results)) process.exitCode = 1;
  } catch (error) {
    if (!signal.aborted) throw error;
    process.exitCode = 130;
  } finally {
    await disconnectAll();
  }
}

function seconds(value: string): number {
  if (/^\d+$/.test(value)) return Number(value);
  throw new InvalidArgumentError("It must be a whole number of seconds.");
}

export const verifyCommand = stackCommand("verify")
  .description("prove from inside the cluster that pods, the network, DNS, the API, addons and storage work")
  .option("--json", "print the results as JSON")
  .option("--image <image>", "the busybox image of the test pods; by default k3s:verify.image, or k3s's own")
  .option("--lookup <name>", "an outside name that must resolve; by default k3s:verify.lookup")
  .option("--wait <seconds>", "repeat the checks for this long while one fails", seconds, 0)
  .action(verify);
