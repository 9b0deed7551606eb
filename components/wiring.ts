// What `Cluster` hands to the parts that it is made of.
import * as pulumi from "@pulumi/pulumi";
import type { Login } from "../config/cluster";
import type { NodePlan } from "../config/needs/needs";
import type { Peers } from "../providers/procedures/peers";
import type { Outlook } from "../providers/common/impact";
import type { Inputs } from "../providers/pulumi/resource";
import type { Login as StoredLogin, Target } from "../providers/ssh/target";

export interface NodeWiring {
  /** What the names of the node's resources start with. */
  name: string;
  plan: NodePlan;
  target: Inputs<Target>;
  /** Changes when the machine has been rebuilt. It is there once the machine is claimed. */
  ledgerId?: pulumi.Output<string | undefined>;
  /** Pass this as the context input `__peers`. */
  peers: Inputs<Peers>;
  /** Pass this as the context input `__outlook`. */
  outlook?: Outlook;
  /** Wraps a value as a secret when it comes from one of these config keys and that key holds a secure value. */
  secretIfFrom: <T>(value: T, ...configKeys: string[]) => T | pulumi.Output<T>;
}

export function asSecret<T>(value: pulumi.Input<T> | undefined): pulumi.Output<T> | undefined {
  return value === undefined ? undefined : (pulumi.secret(value) as pulumi.Output<T>);
}

export function storedLogin(login: Login): Inputs<StoredLogin> {
  return {
    ...login,
    privateKey: asSecret(login.privateKey),
    password: asSecret(login.password),
    sudoPassword: asSecret(login.sudoPassword),
  };
}
