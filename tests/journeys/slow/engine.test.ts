// Holds Pulumi itself to the table that the model of its engine follows. It needs no lab.
import { test } from "vitest";
import { play } from "../../memory/engine/conformance/play";
import { realStack } from "../../memory/engine/conformance/real-stack";
import { SEQUENCES } from "../../memory/engine/conformance/sequences";

test.concurrent.for(Object.entries(SEQUENCES))("%s", ([, runs], context) => play(runs, realStack, context));
