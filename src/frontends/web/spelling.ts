// How hints name flags to a caller of `--server`, who can give nothing that is the operator's.
import { COMMANDS } from "../../features/commands.ts";
import { FLAG_NAMES } from "../../protocol/connection-flags.ts";
import { BY_FIELD, COMMAND_LINE, FOR_PIPE, type Spelling } from "../../protocol/hint.ts";

const OUT_OF_REACH = new Set([
  ...FLAG_NAMES.filter((name) => name !== "profile"),
  ...COMMANDS.flatMap(({ inputs = {} }) => Object.keys(inputs).filter((name) => inputs[name]?.operator)),
]);

const served = (local: Spelling): Spelling => ({
  ...local,
  flag: (name, value) => (OUT_OF_REACH.has(name) ? undefined : local.flag(name, value)),
  otherwise: "Only the server's operator can change this.",
});

export const SERVED_SPELLINGS = { cli: served(COMMAND_LINE), pipe: served(FOR_PIPE), library: served(BY_FIELD) };
