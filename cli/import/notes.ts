/** Something in the inventory that did not reach the stack file as it stood. It never holds a value. */
export interface Note {
  file: string;
  name: string;
  why: string;
}

/** One line for each file and reason. */
export function formatNotes(notes: Note[]): string[] {
  const groups = Map.groupBy(notes, ({ file, why }) => `${file}\n${why}`);
  return [...groups.keys()].sort().map((key) => {
    const [file, why] = key.split("\n");
    const names = new Set(groups.get(key)?.map(({ name }) => name));
    return `  ${file}: ${[...names].join(", ")}: ${why}`;
  });
}
