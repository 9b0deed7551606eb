import * as z from "zod";
import type { Memo } from "./memo";
import { memo } from "./memo";

/** Which copy of a resource owns its entries. It is named after the first part of the ledger that the resource owns. */
export const generationMemo = (part: string): Memo<string> => memo(`generation/${part}`, z.string());
