/** The lines in which a preview says what will happen. Pulumi prints each as it comes, and again among its diagnostics. */
export function impactOf(output: string) {
  const lines = output
    .split("\n")
    .map((line) => /^ {4}((?:server|agent)\d[\w, ]*: .*|addons: .*|The API .*)$/.exec(line));
  return lines.flatMap((match) => match?.[1] ?? []);
}
