// The files beside this one are programs that Pulumi's other plugins start. State holds their names, which are permanent.

/** A command line that runs the installed code, wherever the project is checked out. */
export function programCommand(name: "hook" | "tunnel"): string[] {
  const from = 'const from=require("module").createRequire';
  return ["node", "-e", `${from};from(from(process.cwd()+"/").resolve("k3s-pulumi/provider"))("./programs/${name}")`];
}
