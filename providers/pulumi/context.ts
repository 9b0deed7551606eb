// Context is what a resource needs to know of the current run, such as the servers to ask. The program passes it as
// inputs whose names start with `__`. It causes no update and is not stored, so `refresh` and `destroy` have none.
import type * as z from "zod";
import { Failure } from "../common/report";
import { isKnown } from "./sdk-internals";

/** Pulumi does not tell a dynamic provider which resource a call is about, so this input does. It alone is stored. */
export const RESOURCE_KEY = "__resource";

const PREFIX = "__";

/** What the program passes to a resource: its stored inputs, and its context under prefixed names. */
export type WithContext<Inputs, Context> = Inputs & {
  [Key in keyof Context as `${typeof PREFIX}${Key & string}`]: Context[Key];
};

export type Schema<T> = z.ZodObject & z.ZodType<T>;

export const isContext = (key: string): boolean => key.startsWith(PREFIX);

/** Keeps context from `check`, which comes before each create and update in the same process. */
export class ContextStore<Context> {
  readonly #byResource = new Map<unknown, Record<string, unknown>>();
  #partial?: z.ZodType;

  constructor(private readonly schema?: Schema<Context>) {}

  keep(news: Record<string, unknown>): void {
    const names = Object.keys(this.schema?.shape ?? {});
    this.#byResource.set(news[RESOURCE_KEY], Object.fromEntries(names.map((name) => [name, news[PREFIX + name]])));
  }

  /** All of it, for a create or an update. */
  require(news: Record<string, unknown>): Context {
    if (!this.schema) return {} as Context;
    const kept = this.#byResource.get(news[RESOURCE_KEY]);
    if (kept) return this.schema.parse(kept);
    throw new Failure(
      "Pulumi did not check this resource before changing it. Run `pulumi up` without --target or --exclude.",
    );
  }

  /** The parts that have a value now. One that a preview does not know yet is left out, and never made empty. */
  known(news: Record<string, unknown>): Partial<Context> {
    const kept = Object.entries(this.#byResource.get(news[RESOURCE_KEY]) ?? {});
    const known = Object.fromEntries(kept.filter(([, value]) => isKnown(value)));
    this.#partial ??= this.schema?.partial();
    return this.#partial?.parse(known) ?? {};
  }
}
