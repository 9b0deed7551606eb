// Floors and exact values of sysctls.
import type { SysctlsInputs } from "../host/prep/sysctls";
import { sysctlsInputs, wantedSysctls } from "../host/prep/sysctls";
import { unprepare } from "../procedures/node/life";
import { fromSubjects, nodeProvider } from "../pulumi/node-provider";

const sysctls = fromSubjects<SysctlsInputs>(sysctlsInputs, [{ name: "sysctls", wanted: wantedSysctls }]);

export const sysctlsProvider = nodeProvider<SysctlsInputs>({
  ...sysctls,
  remove: (machine, { node }) => unprepare(machine, node, sysctls.owns),
});
