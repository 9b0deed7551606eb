import * as z from "zod";
import { absolutePath, choice, matching, option, section, text } from "../values";

/** Where each runtime that we know listens, the unit that runs it, and the program that shows it is installed. */
export const KNOWN_RUNTIMES = {
  containerd: { socket: "/run/containerd/containerd.sock", service: "containerd.service", program: "containerd" },
  crio: { socket: "/run/crio/crio.sock", service: "crio.service", program: "crio" },
  docker: { socket: "/run/docker.sock", service: "docker.service", program: "docker" },
};

export const EXTERNAL_RUNTIMES = ["containerd", "crio", "docker", "cri"] as const;
export const CGROUP_DRIVERS = ["systemd", "cgroupfs"] as const;

const type = choice(["embedded", ...EXTERNAL_RUNTIMES], { "cri-o": "crio" });
const socket = text.transform((path) => path.replace(/^unix:\/\//, "")).pipe(absolutePath);
const service = matching(/^\w[\w.@:-]*$/, "the name of a systemd service").transform((name) =>
  name.endsWith(".service") ? name : `${name}.service`,
);

function typeListeningOn(path: string): (typeof EXTERNAL_RUNTIMES)[number] {
  const plain = path.replace(/^\/var\/run\//, "/run/");
  return EXTERNAL_RUNTIMES.find((name) => name !== "cri" && KNOWN_RUNTIMES[name].socket === plain) ?? "cri";
}

const settings = section({
  type: option(
    type.optional(),
    "refused",
    "The runtime: k3s's `embedded` containerd (the default), the node's own `containerd`, `docker` or `crio`, or `cri` for any other socket.",
  ),
  socket: option(socket.optional(), "refused", "The runtime's socket, if it is not the standard one."),
  service: option(service.optional(), "free", "The runtime's service, if it is not the standard one."),
  cgroupDriver: option(
    choice(CGROUP_DRIVERS).optional(),
    "restarts",
    "The runtime's cgroup driver. By default, it is detected.",
  ),
})
  .transform((given) => ({
    ...given,
    type: given.type ?? (given.socket ? typeListeningOn(given.socket) : ("embedded" as const)),
  }))
  .refine((given) => given.type !== "cri" || given.socket, { error: "is required with type cri", path: ["socket"] })
  .refine((given) => given.type !== "embedded" || !(given.socket ?? given.service ?? given.cgroupDriver), {
    error: "has socket, service or cgroupDriver, which are only for an external runtime; set type",
  });

/** The section, or just its type or socket. */
export const containerRuntime = z.preprocess((value: z.input<typeof settings> | string) => {
  if (typeof value !== "string" || !value) return value;
  return /^(unix:)?\//.test(value) ? { socket: value } : { type: value };
}, settings);

export type ContainerRuntime = z.output<typeof settings>;
