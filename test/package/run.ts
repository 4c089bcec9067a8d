import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** Resolves with what the program printed. */
export const run = async (program, args, options = {}) => (await promisify(execFile)(program, args, options)).stdout;
