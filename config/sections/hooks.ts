import * as z from "zod";
import { integer, later, listOf, option, optionalSection, text } from "../values";

/** A script, or its commands as a list. A Windows editor's line ends would become part of each command. */
const script = later(
  listOf(text)
    .transform((commands) => commands.join("\n").replaceAll("\r\n", "\n"))
    .pipe(z.string()),
).optional();

export const hooks = optionalSection({
  beforeInstall: option(script, "free", "Runs after the machine is prepared, and again when you change the script."),
  afterInstall: option(script, "free", "Runs after the node has joined, and again when you change the script."),
  beforeRemoval: option(script, "free", "Runs before the node is removed or the cluster is destroyed."),
  timeout: option(integer(1, 86400).optional(), "free", "How many seconds each hook may take. The default is 600."),
});
