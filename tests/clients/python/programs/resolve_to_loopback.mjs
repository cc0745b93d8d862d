// Resolves every host name to loopback in this Node process.
import dns from "node:dns";

const originalLookup = dns.lookup;
dns.lookup = (_, ...rest) => originalLookup("127.0.0.1", ...rest);
