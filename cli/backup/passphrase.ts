import password from "@inquirer/password";

const VARIABLE = "K3S_SNAPSHOT_PASSPHRASE";

export async function askPassphrase({ twice }: { twice: boolean }): Promise<string> {
  const given = process.env[VARIABLE];
  if (given) return given;
  if (!process.stdin.isTTY) throw new Error(`Set ${VARIABLE}, since there is no terminal to ask at.`);
  const typed = await password({ message: "Passphrase of the snapshot:", validate: (text) => text !== "" });
  if (twice && typed !== (await password({ message: "Once more:" }))) throw new Error("The passphrases differ.");
  return typed;
}
