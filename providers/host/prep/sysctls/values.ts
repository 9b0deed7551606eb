// A sysctl's value is one or more fields, and its numbers may be too large for a JavaScript number.

const fieldsOf = (value: string): string[] => value.trim().split(/\s+/);

export const tidy = (value: string): string => fieldsOf(value).join(" ");

function numbersOf(value: string): bigint[] | undefined {
  const fields = fieldsOf(value);
  if (!fields.every((field) => /^(-?[1-9]\d*|0[0-7]*|0x[\da-f]+)$/i.test(field))) return undefined;
  return fields.map((field) => BigInt(field.replace(/^0(?=\d)/, "0o")));
}

/** The kernel prints a list of ports sorted, with neighbours joined into ranges. */
function portsOf(value: string): string | undefined {
  if (!/^\d{1,5}(-\d{1,5})?(,\d{1,5}(-\d{1,5})?)*$/.test(value)) return undefined;
  const listed = Buffer.alloc(100_000);
  for (const range of value.split(",")) {
    const [first = 0, last = first] = range.split("-").map(Number);
    listed.fill(1, first, last + 1);
  }
  return listed.toString("latin1");
}

/** Whether writing `wanted` would change nothing. Fields that it leaves out keep their values. */
export function holds(live: string, wanted: string): boolean {
  if (tidy(live) === tidy(wanted)) return true;
  const [liveNumbers, wantedNumbers] = [numbersOf(live), numbersOf(wanted)];
  if (liveNumbers && wantedNumbers) return wantedNumbers.every((number, index) => number === liveNumbers[index]);
  const ports = portsOf(wanted);
  return ports !== undefined && ports === portsOf(live);
}

export const isNumeric = (value: string): boolean => numbersOf(value) !== undefined;

/** `value` with each field raised to the floor's, and none lowered. */
export function raised(value: string, floor: string): string {
  const floors = numbersOf(floor) ?? [];
  const highest = (number: bigint, least = number): bigint => (number < least ? least : number);
  return (
    numbersOf(value)
      ?.map((number, index) => highest(number, floors[index]))
      .join(" ") ?? tidy(floor)
  );
}

export const meets = (value: string, floor: string): boolean => holds(value, raised(value, floor));
