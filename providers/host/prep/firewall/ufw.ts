import * as z from "zod";
import type { Item, Kind } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import type { Script } from "../../../ssh/shell";
import { sh } from "../../../ssh/shell";
import type { Rule } from "./rules";

/** A rule's id is its protocol, port and source, with `any` for what it leaves open. */
export function ufwRule({ port, source = "any" }: Rule): Item {
  const [number = "any", protocol = "any"] = port?.replace("-", ":").split("/") ?? [];
  return item(ufwKind, `${protocol} ${number} ${source}`, null);
}

function wordsOf(id: string): string[] {
  const [protocol = "", port = "", source = ""] = id.split(" ");
  return ["allow", "from", source, ...(port === "any" ? [] : ["to", "any", "port", port, "proto", protocol])];
}

/** Prints the rule's action. ufw's own record is read, because its command takes long to start. */
function actionOf(id: string): Script {
  const [protocol, port, source = ""] = id.split(" ");
  const anywhere = source.includes(":") ? "::/0" : "0.0.0.0/0";
  const from = source === "any" ? anywhere : source.replace(source.includes(":") ? /\/128$/ : /\/32$/, "");
  const tuple = `${protocol} ${port} ${anywhere} any ${from}`.replaceAll(".", "\\.");
  return sh`sed -En ${`s,^### tuple ### ([a-z_-]+) ${tuple} in( .*)?$,\\1,p`} /etc/ufw/user.rules /etc/ufw/user6.rules 2>/dev/null || :`;
}

export const ufwKind: Kind<null, string, null> = {
  name: "ufw-rule",
  saved: z.null(),
  observe: async (machine, id) => (await machine.run("reading ufw's rules", actionOf(id))).trim(),

  // ufw would turn the owner's rule for the same traffic into ours, so theirs stands.
  change: (id, _want, action) =>
    action
      ? undefined
      : {
          what: `ufw lacks the rule "${wordsOf(id).join(" ")}"`,
          saved: null,
          script: sh`ufw ${wordsOf(id)} comment k3s`,
        },

  // ufw also complains when the rule is gone from its files, but was not in the running firewall.
  undo: (id, action) =>
    action === "allow"
      ? { what: `deleting the ufw rule ${id}`, script: sh`ufw delete ${wordsOf(id)} || [ -z "$(${actionOf(id)})" ]` }
      : undefined,
};
