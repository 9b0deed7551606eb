// Floors and exact values of sysctls.
import type { SysctlsInputs } from "../host/prep/sysctls";
import { sysctlsInputs, wantedSysctls } from "../host/prep/sysctls";
import { fromSubjects, nodeProvider } from "../pulumi/node-provider";

export const sysctlsProvider = nodeProvider(
  fromSubjects<SysctlsInputs>(sysctlsInputs, [{ name: "sysctls", wanted: wantedSysctls }]),
);
