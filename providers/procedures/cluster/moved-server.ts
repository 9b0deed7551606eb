// The server that has changed its address while it was the only one, and that the agents therefore have to follow.
import * as z from "zod";
import { httpsUrl } from "../../../config/addresses";
import type { Role } from "../../../config/flags";
import { claimMemo } from "../../host/claim/claim";
import { ledgerOf } from "../../ledger/ledger";
import { connect } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import { isUninitialized } from "./departures";

export const moved = z.object({ name: z.string(), url: z.string() });

type Moved = z.output<typeof moved>;

interface Listing {
  members: Record<string, { role: Role }>;
  known: Record<string, { addresses: string[] }>;
  moved?: Moved;
}

const addressIn = (listing: Listing | undefined, name: string): string | undefined =>
  listing?.known[name]?.addresses[0];

function onlyListedServer({ members }: Listing): string | undefined {
  const servers = Object.keys(members).filter((name) => members[name]?.role === "server");
  return servers.length === 1 ? servers[0] : undefined;
}

/** A server with a new address is still the only one, if the others that are listed have yet to join. */
async function onlyJoinedServer(servers: Target[], now: Listing, previous?: Listing): Promise<string | undefined> {
  const server = servers.find(({ name }) => {
    const former = addressIn(previous, name);
    return former !== undefined && former !== addressIn(now, name);
  });
  const others = servers.filter((each) => each !== server);
  return server && (await isUninitialized(others)) ? server.name : undefined;
}

/** The address that a server had: the one in the state, or in its own ledger when the state was lost. */
async function formerAddress(server: Target, previous?: Listing): Promise<string | undefined> {
  if (previous) return addressIn(previous, server.name);
  return server.paused ? undefined : claimMemo.read(await ledgerOf(await connect(server)))?.addresses[0];
}

export async function movedServer(
  servers: Target[],
  apiPort: number,
  now: Listing,
  previous?: Listing,
): Promise<Moved | undefined> {
  const name =
    (previous && onlyListedServer(previous)) ??
    onlyListedServer(now) ??
    (await onlyJoinedServer(servers, now, previous));
  const server = servers.find((each) => each.name === name);
  const [address, former] = server ? [addressIn(now, server.name), await formerAddress(server, previous)] : [];
  if (name && address && former && address !== former) return { name, url: httpsUrl(address, apiPort) };
  const earlier = previous?.moved;
  return earlier && earlier.url === httpsUrl(addressIn(now, earlier.name) ?? "", apiPort) ? earlier : undefined;
}
