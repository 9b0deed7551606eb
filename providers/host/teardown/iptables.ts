// Taking marked rules out of iptables without rewriting anyone else's.

function isMarked(text: string, marks: string[]): boolean {
  return marks.some((mark) => text.toLowerCase().includes(mark.toLowerCase()));
}

/** The marked chains and rules of `iptables-save`, each with its table. */
export function markedLines(saved: string, marks: string[]): string[] {
  let table = "";
  return saved.split("\n").flatMap((line) => {
    if (line.startsWith("*")) table = line;
    const entry = line.startsWith(":") ? (line.split(" ")[0] ?? "") : line;
    return /^(:|-A )/.test(entry) && isMarked(entry, marks) ? [`${table} ${entry}`] : [];
  });
}

/** Input for `iptables-restore --noflush` that removes what is marked and was not there `before`; empty when nothing is. */
export function removalOf(saved: string, marks: string[], before: string[]): string {
  const added = markedLines(saved, marks).filter((line) => !before.includes(line));
  const tables = Map.groupBy(added, (line) => line.slice(0, line.indexOf(" ")));
  const ofTable = ([table, tagged]: [string, string[]]): string[] => {
    const entries = tagged.map((line) => line.slice(table.length + 1));
    const chains = entries.filter((entry) => entry.startsWith(":")).map((entry) => entry.slice(1));
    const elsewhere = entries.filter((entry) => entry.startsWith("-A ") && !chains.includes(entry.split(" ")[1] ?? ""));
    return [
      table,
      ...elsewhere.map((rule) => rule.replace("-A", "-D")),
      ...chains.map((chain) => `-F ${chain}`),
      ...chains.map((chain) => `-X ${chain}`),
      "COMMIT\n",
    ];
  };
  return [...tables].flatMap(ofTable).join("\n");
}
