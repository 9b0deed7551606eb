// What the kubelet lacks in a container.
import * as z from "zod";
import { guestItems } from "../host/prep/guest";
import { fromSubjects, nodeProvider } from "../pulumi/node-provider";
import { target } from "../ssh/target";

const inputs = z.object({ node: target });

export type RcLocalInputs = z.output<typeof inputs>;

export const rcLocalProvider = nodeProvider(
  fromSubjects<RcLocalInputs>(inputs, [{ name: "rc-local", wanted: guestItems }]),
);
