// A kubeconfig's credential plugin that also opens the tunnel. The Kubernetes client runs it before its first request,
// so the tunnel is there in any Pulumi command, whether or not that runs our program.
import { fork } from "node:child_process";
import { once } from "node:events";
import { probeTunnel, serveTunnel, tunnel, TUNNEL_VARIABLE } from "../ssh/tunnel";
import { main } from "./program";

const settings = tunnel.parse(JSON.parse(process.env[TUNNEL_VARIABLE] ?? ""));
const decode = (base64: string): string => Buffer.from(base64, "base64").toString();

async function open(): Promise<string> {
  // The client waits for this process to end, so another one stays behind and watches the client.
  const keeper = fork(__filename, [String(process.ppid)], { detached: true, stdio: "ignore", execArgv: [] });
  await Promise.all([probeTunnel(settings), once(keeper, "message", { signal: AbortSignal.timeout(60_000) })]).catch(
    (error: Error) => {
      keeper.kill();
      throw error;
    },
  );
  return JSON.stringify({
    apiVersion: "client.authentication.k8s.io/v1",
    kind: "ExecCredential",
    status: { clientCertificateData: decode(settings.certificate), clientKeyData: decode(settings.key) },
  });
}

if (require.main === module) serveTunnel(settings, Number(process.argv[2]), () => process.send?.("ready"));
else main(open);
