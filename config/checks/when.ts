import type { Path, Problem } from "../problems";

export function when(isWrong: unknown, path: Path, message: string): Problem[] {
  return isWrong ? [{ path, message }] : [];
}
