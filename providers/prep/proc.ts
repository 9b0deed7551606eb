/** Tables under /proc write a space in a path as `\040`. */
export function unescapeOctal(path: string): string {
  return path.replace(/\\([0-7]{3})/g, (_escape, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
}
