// What a hook's `local.Command` runs. Its argument is the hook's name, and its input the node and the script.
import { json } from "node:stream/consumers";
import { hookCall, hookName, runHook } from "../procedures/node/hook";
import { main } from "./program";

main(async () => runHook(hookName.parse(process.argv[1]), hookCall.parse(await json(process.stdin))));
