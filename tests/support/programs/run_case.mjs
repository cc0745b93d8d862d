// Usage: node run_case.mjs MODULE CASE ARGUMENTS_JSON. Calls the exported function CASE, and prints its result as JSON.
import { pathToFileURL } from "node:url";

const [modulePath, caseName, argumentsJson] = process.argv.slice(2);
const cases = await import(pathToFileURL(modulePath));
const result = await cases[caseName](...JSON.parse(argumentsJson));
console.log(JSON.stringify(result ?? null));
