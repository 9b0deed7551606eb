// Every program of a machine but k3s, which is a file on its disk.
import type { Command } from "../shell/command";
import { fileCommands } from "./files";
import { mountCommands } from "./mounts";
import { networkCommands } from "./network";
import { serviceCommands } from "./services";
import { systemCommands } from "./system";
import { textCommands } from "./text";

export const COMMANDS = new Map<string, Command>(
  Object.entries({
    ...fileCommands,
    ...textCommands,
    ...systemCommands,
    ...mountCommands,
    ...networkCommands,
    ...serviceCommands,
  }),
);
