import { expect, test, vi } from "vitest";
import { UNKNOWN } from "../../../providers/pulumi/sdk-internals";
import { chooseRoute } from "../../../providers/resources/api-route";

const sshConfig = vi.hoisted(() => ({ proxied: false }));
vi.mock("../../../providers/ssh/ssh-command", () => ({ sshRoute: async () => sshConfig }));

const through = (more = {}) => ({ through: { cluster: "id", name: "cp1", ssh: { host: "cp", ...more } } });
const [plain, jumping, direct] = [through(), through({ proxyJump: "bastion" }), { through: false, direct: "cp" }];
const unknown = { through: UNKNOWN };

test.each([
  ["a direct server needs no tunnel", {}, plain, false, direct],
  ["ssh.proxyJump asks for one", direct, jumping, false, jumping],
  ["so does the operator's ssh config", {}, plain, true, plain],
  ["so does apiTunnel", direct, { ...plain, always: true }, false, { ...plain, always: true }],
  ["a colleague's ssh config adds none", direct, plain, true, direct],
  ["a colleague's ssh config takes none away", plain, plain, false, plain],
  ["dropping ssh.proxyJump ends it", jumping, plain, false, direct],
  ["a preview that does not know the server keeps the tunnel", jumping, unknown, false, jumping],
  ["a preview that does not know the server keeps the direct route", direct, unknown, false, direct],
  ["the first preview knows nothing", {}, unknown, false, unknown],
])("%s", async (_title, before, now, proxied, expected) => {
  sshConfig.proxied = proxied;
  expect(await chooseRoute(before, now)).toEqual(expected);
});
