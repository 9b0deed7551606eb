// The same paths, scripts and patterns come again and again.

/** Remembers what a pure function gave, and starts afresh when it holds `most` results. */
export function memoized<T>(most: number, compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    let result = results.get(text);
    if (result === undefined) {
      if (results.size >= most) results.clear();
      results.set(text, (result = compute(text)));
    }
    return result;
  };
}
