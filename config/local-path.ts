// Files on the machine that runs Pulumi, which the configuration names by path.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { later, text } from "./values";

/** `~` is the user's home directory, and a relative path starts at the project. */
export function localPath(path: string): string {
  return resolve(path.replace(/^~(?=$|\/)/, () => homedir()));
}

const BEGIN = "-----BEGIN ";

/** A certificate or a key: its PEM text, or a file on your machine that holds it. */
export const pem = later(
  text.transform((given, context) => {
    const refuse = (message: string): string => {
      context.addIssue({ code: "custom", message });
      return given;
    };
    let content = given;
    try {
      if (!given.includes(BEGIN)) content = readFileSync(localPath(given), "utf8");
    } catch (error) {
      // Not the value, which may be a key without its first line.
      return refuse(`is neither PEM text nor a readable file (${(error as NodeJS.ErrnoException).code})`);
    }
    if (!/-----BEGIN [^\n]+-----\r?\n/.test(content))
      return refuse("is not PEM; the -----BEGIN header must be on a line of its own");
    return `${content.replaceAll("\r\n", "\n").trim()}\n`;
  }),
);
