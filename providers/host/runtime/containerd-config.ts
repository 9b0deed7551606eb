// Our edit of containerd's config.toml. Its owner may go on editing it, as the tools of a GPU's driver do.
import * as z from "zod";
import { replaceFile } from "../../ledger/file";
import type { Kind } from "../../ledger/kind";
import { emit, lines, sh } from "../../ssh/shell";
import type { EditKind, FoundText } from "../os/edit";
import { editKind } from "../os/edit";
import { servicesOf } from "../os/services";
import { withContainerdCni, withoutContainerdCni } from "./settings";

const NAME = "containerd-config";

interface Wanted {
  networks: string;
  service: string;
}

// An edit's texts hold one character for each byte.
const decode = (bytes: string): string => Buffer.from(bytes, "latin1").toString();
const encode = (text: string): string => Buffer.from(text).toString("latin1");

function editFor({ networks, service }: Wanted): EditKind {
  return editKind(NAME, {
    complaint: "names other CNI directories",
    apply: (text) => encode(withContainerdCni(decode(text), networks)),
    revert: (text, original) => encode(withoutContainerdCni(decode(text), decode(original))),
    reload: (services) => services.commands.restartIfActive(service),
  });
}

const anyEdit = editFor({ networks: "", service: "" });
const saved = z.object({ edit: anyEdit.saved, service: z.string() });

export const containerdConfigKind: Kind<Wanted, FoundText, z.output<typeof saved>> = {
  name: NAME,
  saved,
  observe: (machine, path) => anyEdit.observe(machine, path, {}),

  change(path, want, found, before, facts) {
    const { networks, service } = want;
    if (found.mode) {
      const change = editFor(want).change(path, null, found, before?.edit, facts);
      return change && { ...change, saved: { edit: change.saved, service } };
    }
    const text = withContainerdCni("", networks);
    return {
      what: `${path} is missing`,
      saved: { edit: { original: "", written: encode(text) }, service },
      script: lines(
        replaceFile(path, (next) => sh`${emit(text)} >${next} && chmod 644 ${next}`),
        sh`${servicesOf(facts).commands.restartIfActive(service)}`,
      ),
    };
  },

  undo: (path, found, { edit, service }, facts) => editFor({ networks: "", service }).undo(path, found, edit, facts),
};
