// Imported first by the library and the provider. It leaves any process alone that Pulumi has not started.
import { keepCompiledCode } from "../common/cache";
import { isProgram, isProviderHost, loadCompilerOnDemand } from "./sdk-internals";

if (isProgram() || isProviderHost()) {
  keepCompiledCode();
  loadCompilerOnDemand(process.argv[1] as string);
}
