import * as z from "zod";
import type { Memo } from "./memo";
import { memo } from "./memo";

/** Which copy of a resource owns these parts of the ledger. It is named after the first, so that one must stay first. */
export const generationMemo = (parts: string[]): Memo<string> => memo(`generation/${parts[0]}`, z.string());
