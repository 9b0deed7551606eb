// Swap, switched off.
import * as z from "zod";
import { wantedSwap } from "../host/prep/swap";
import { fromSubjects, nodeProvider } from "../pulumi/node-provider";
import { target } from "../ssh/target";

const inputs = z.object({ node: target });

export type SwapInputs = z.output<typeof inputs>;

export const swapProvider = nodeProvider(fromSubjects<SwapInputs>(inputs, [{ name: "swap", wanted: wantedSwap }]));
