import * as pulumi from "@pulumi/pulumi";
import { stringify } from "yaml";

/** YAML that Kubernetes and Helm read back as the same value, once the Outputs in it are known. */
export function toYaml(value: object): pulumi.Output<string> {
  return pulumi.output(value).apply((known) => stringify(known, { version: "1.1" }));
}
