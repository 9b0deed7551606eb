// A program that waits for a promise which nothing will keep. As a process, it would simply end.

const isDoingInputOutput = () => process.getActiveResourcesInfo().some((kind) => /Req|ProcessWrap/.test(kind));

/** Notices when the program asks for nothing more, although the engine owes it no answer. */
export class StallWatch {
  readonly #stall = Promise.withResolvers<void>();
  readonly stalled = this.#stall.promise;
  #owed = 0;
  #isWatching = false;

  /** Counts `work` as owed to the program until it ends. */
  async owing<T>(work: Promise<T>): Promise<T> {
    this.#owed++;
    try {
      return await work;
    } finally {
      this.#owed--;
      this.watch();
    }
  }

  /** An immediate runs only after every promise that can go on has done so. */
  watch() {
    if (this.#isWatching) return;
    this.#isWatching = true;
    setImmediate(() => {
      this.#isWatching = false;
      if (this.#owed > 0) return;
      if (isDoingInputOutput()) this.watch();
      else this.#stall.resolve();
    });
  }

  stop() {
    this.#owed = Infinity;
  }
}
