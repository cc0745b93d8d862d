// The client's npm packages are in clients/js/node_modules, which an import from the tests does not search.
import { createRequire } from "node:module";

export const requireDependency = createRequire(new URL("../../../clients/js/package.json", import.meta.url));
