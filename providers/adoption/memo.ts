import * as z from "zod";
import { memo } from "../ledger/memo";

/** On a node whose k3s was there before us. All of it counts as ours at teardown, which therefore needs consent. */
export const adoptedMemo = memo("adopted", z.object({ mayDestroy: z.boolean() }));
