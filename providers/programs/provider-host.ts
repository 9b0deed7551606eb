// What plugin/pulumi-resource-pulumi-nodejs runs. Pulumi's own script loads the SDK before any code of ours.
import { keepCompiledCode } from "../common/cache";
import { runProviderHost } from "../pulumi/sdk-internals";

keepCompiledCode();
runProviderHost();
