// A user's ~/.kube/config as a copy of k3s's. One that the user made or has edited is theirs, and is left alone.
import * as z from "zod";
import { file, replaceFile } from "../../ledger/file";
import type { Item, Kind } from "../../ledger/kind";
import { item } from "../../ledger/kind";
import { lines, sh } from "../../ssh/shell";
import { ADMIN_KUBECONFIG, CONFIG_FILE } from "../k3s/paths";
import { removeTrees } from "../os/portable";

const saved = z.object({ folder: z.string(), madeFolder: z.boolean(), written: z.array(z.string()) });

export interface FoundCopy {
  /** Empty when the user does not exist. */
  home: string;
  owner: string;
  hasFolder: boolean;
  /** Hashes, empty for a file that is absent. */
  source: string;
  copy: string;
}

/** The id is the user's name. */
export const kubeconfigCopyKind: Kind<null, FoundCopy, z.output<typeof saved>> = {
  name: "kubeconfig-copy",
  saved,

  async observe(machine, user) {
    const output = await machine.run(
      `looking at the kubeconfig of ${user}`,
      sh`entry=$(getent passwd ${user}) || exit 0
home=\${entry%:*}; home=\${home##*:}
echo "$entry"; [ -d "$home/.kube" ] && echo yes || echo no
for path in ${ADMIN_KUBECONFIG} "$home/.kube/config"; do
  if [ -f "$path" ]; then sha256sum <"$path"; elif [ -L "$path" ]; then echo link; else echo; fi
done`,
    );
    const [entry = "", hasFolder, source = "", copy = ""] = output.split("\n").map((line) => line.replace(/ +-$/, ""));
    const [, , uid, gid, , home = ""] = entry.split(":");
    return { home, owner: `${uid}:${gid}`, hasFolder: hasFolder === "yes", source, copy };
  },

  change(_user, _want, { home, owner, hasFolder, source, copy }, before) {
    const isOurs = copy === "" || (before?.written.includes(copy) ?? false);
    if (!home || !source || copy === source || !isOurs) return undefined;
    const folder = `${home}/.kube`;
    return {
      what: `${folder}/config ${copy ? "is out of date" : "is missing"}`,
      saved: { folder, madeFolder: before?.madeFolder ?? !hasFolder, written: [source, copy].filter(Boolean) },
      script: lines(
        !hasFolder && sh`mkdir -m 700 ${folder}; chown ${owner} ${folder}`,
        replaceFile(`${folder}/config`, (next) => sh`cat ${ADMIN_KUBECONFIG} >${next} && chown -h ${owner} ${next}`),
      ),
    };
  },

  undo: (_user, { copy }, { folder, madeFolder, written }) => ({
    what: `removing ${folder}/config`,
    script: lines(
      written.includes(copy) && sh`rm -f ${folder}/config`,
      madeFolder && sh`${removeTrees(`${folder}/cache`)}; rmdir ${folder} 2>/dev/null || :`,
    ),
  }),
};

/** As the first release wrote it. */
const PLAIN_PROFILE = `# Written by k3s-pulumi. Without this, k3s's kubectl reads a file that only root may.
if [ -z "\${KUBECONFIG-}" ] && [ -r "$HOME/.kube/config" ]; then export KUBECONFIG="$HOME/.kube/config"; fi
`;

export const PROFILE = `${PLAIN_PROFILE}# It also reads k3s's config file at every call, and warns whoever may not.
[ -r ${CONFIG_FILE} ] || alias kubectl='K3S_CONFIG_FILE=/dev/null kubectl'
`;

export function userKubeconfigItems(user: string, hasAlias: boolean): Item[] {
  const profile = hasAlias ? PROFILE : PLAIN_PROFILE;
  return [item(kubeconfigCopyKind, user, null), ...file("/etc/profile.d/k3s-kubeconfig.sh", profile)];
}
