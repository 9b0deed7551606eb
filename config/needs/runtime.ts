import type { NeedsOf } from "./needs";

export const runtimeNeeds: NeedsOf = () => ({});
