import * as pulumi from "@pulumi/pulumi";
import type { InstallInputs } from "../providers/k3s/inputs";
import { K3sResource } from "../providers/resource";
import { installInputs } from "./install-inputs";
import type { NodePrep } from "./node-prep";
import { afterInstall } from "./runtime-resources";

export interface WiredInstall {
  prep: NodePrep;
  token: pulumi.Input<string>;
  after: pulumi.Resource[];
}

abstract class K3sNode extends pulumi.ComponentResource {
  readonly install: pulumi.Resource;

  constructor(
    type: string,
    name: string,
    { prep, token, after }: WiredInstall,
    opts?: pulumi.ComponentResourceOptions,
  ) {
    super(type, name, {}, opts);
    const dependsOn = [...prep.prepared.resources, ...after];
    this.install = new K3sResource<InstallInputs>("Install", name, installInputs(prep, token), {
      parent: this,
      dependsOn,
    });
    afterInstall(prep.wiring, { parent: this, dependsOn: [this.install] });
    this.registerOutputs();
  }
}

/** k3s as a server on a prepared machine. */
export class K3sServer extends K3sNode {
  constructor(name: string, args: WiredInstall, opts?: pulumi.ComponentResourceOptions) {
    super("k3s:index:K3sServer", name, args, opts);
  }
}

/** k3s as an agent on a prepared machine. */
export class K3sAgent extends K3sNode {
  constructor(name: string, args: WiredInstall, opts?: pulumi.ComponentResourceOptions) {
    super("k3s:index:K3sAgent", name, args, opts);
  }
}
