import { Failure } from "../protocol/errors.ts";

/** A policy file, or one that it imports, is missing or doesn't compile. No approval gets past that. */
export class UnloadablePolicy extends Failure {
  constructor(file: string, why: string) {
    super("invalid_request", `the policy ${file} can't be loaded: ${why}`);
  }
}
