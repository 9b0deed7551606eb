import * as z from "zod";
import { integer, matching, option, optionalSection } from "../values";

const cpu = z.preprocess(
  (value: string | number) => (typeof value === "number" ? String(value) : value),
  matching(/^(\d+(\.\d+)?|\d+m)$/, "a number of CPUs such as 0.5 or 500m"),
);

// A bare number would be bytes and "512m" half of one, which nobody means.
const size = matching(/^\d+(\.\d+)?([KMGT]i|[kMGT])$/, "a size such as 512Mi or 2Gi");

const amounts = optionalSection(
  {
    cpu: option(cpu.optional(), "restarts", "The CPU to reserve, such as `500m`."),
    memory: option(size.optional(), "restarts", "The memory to reserve, such as `512Mi`."),
    ephemeralStorage: option(size.optional(), "restarts", "The disk space to reserve, such as `8Gi`."),
    pid: option(integer(1, 2 ** 22).optional(), "restarts", "The number of process ids to reserve."),
  },
  { storage: "use ephemeralStorage" },
);

const BELOW = "put it under system or kube";

export const reserved = optionalSection(
  {
    system: option(amounts, "restarts", "Resources reserved for the operating system."),
    kube: option(amounts, "restarts", "Resources reserved for k3s and the container runtime."),
  },
  { cpu: BELOW, memory: BELOW },
);
