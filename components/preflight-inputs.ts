import type { NodePlan } from "../config/needs/needs";
import type { PreflightInputs } from "../providers/preflight";
import type { Inputs } from "../providers/resource";

export const preflightInputsOf: (plan: NodePlan) => Inputs<PreflightInputs> = () => ({});
