import { claimProvider } from "./claim";
import { credentialsProvider } from "./credentials";
import { foundingProvider } from "./founding";
import { identityProvider } from "./identity";
import { membershipProvider } from "./membership";
import { rosterProvider } from "./roster";

export const clusterProviders = {
  Identity: identityProvider,
  Roster: rosterProvider,
  Claim: claimProvider,
  Founding: foundingProvider,
  Credentials: credentialsProvider,
  Membership: membershipProvider,
};
