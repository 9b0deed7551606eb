import type { NeedsOf } from "./needs";

export const prepNeeds: NeedsOf = () => ({});
