// A URN is `urn:pulumi:STACK::PROJECT::TYPES::NAME`. Only the name can hold `::` itself.

export const nameIn = (urn: string): string => urn.split("::").slice(3).join("::");

/** The resource's own type comes last, after those of its parents. */
export const typesIn = (urn: string): string => urn.split("::")[2] ?? "";
