import { installProvider } from "./install";
import { stagingProvider } from "./staging";

export const k3sProviders = { Install: installProvider, Staging: stagingProvider };
