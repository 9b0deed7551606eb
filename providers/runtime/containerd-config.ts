// Our edit of containerd's config.toml. Its owner may go on editing it, as the tools of a GPU's driver do.
import * as z from "zod";
import { replaceFile } from "../ledger/file";
import type { Kind } from "../ledger/kind";
import type { EditKind, FoundText } from "../prep/edit";
import { editKind } from "../prep/edit";
import { emit, lines, sh } from "../remote/shell";
import { withContainerdCni, withoutContainerdCni } from "./settings";

const NAME = "containerd-config";

interface Wanted {
  networks: string;
  service: string;
}

// An edit's texts hold one character for each byte.
const decode = (bytes: string): string => Buffer.from(bytes, "latin1").toString();
const encode = (text: string): string => Buffer.from(text).toString("latin1");

const restart = (service: string): string[] => ["systemctl", "try-restart", "--", service];

function editFor({ networks, service }: Wanted): EditKind {
  return editKind(NAME, {
    complaint: "names other CNI directories",
    apply: (text) => encode(withContainerdCni(decode(text), networks)),
    revert: (text, original) => encode(withoutContainerdCni(decode(text), decode(original))),
    reload: restart(service),
  });
}

const anyEdit = editFor({ networks: "", service: "" });
const saved = z.object({ edit: anyEdit.saved, service: z.string() });

export const containerdConfigKind: Kind<Wanted, FoundText, z.output<typeof saved>> = {
  name: NAME,
  saved,
  observe: (machine, path) => anyEdit.observe(machine, path, {}),

  change(path, want, found, before) {
    const { networks, service } = want;
    if (found.mode) {
      const change = editFor(want).change(path, null, found, before?.edit);
      return change && { ...change, saved: { edit: change.saved, service } };
    }
    const text = withContainerdCni("", networks);
    return {
      what: `${path} is missing`,
      saved: { edit: { original: "", written: encode(text) }, service },
      script: lines(
        replaceFile(path, (next) => sh`${emit(text)} >${next} && chmod 644 ${next}`),
        sh`${restart(service)}`,
      ),
    };
  },

  undo: (path, found, { edit, service }) => editFor({ networks: "", service }).undo(path, found, edit),
};
