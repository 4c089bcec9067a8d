import type { Failure } from "../protocol/errors.ts";
import { connectFailed } from "./failures.ts";
import type { AuthMethod, AuthRules } from "./libpq/security.ts";

const [OK, SASL, SASL_CONTINUE, SASL_FINAL] = [0, 10, 11, 12];
const METHODS: Readonly<Record<number, AuthMethod>> = { 0: "none", 3: "password", 5: "md5", 7: "gss", 9: "sspi" };
const SPOKEN: readonly AuthMethod[] = ["none", "password", "md5", "scram-sha-256"];

function refused(message: string, hint: string): Failure {
  return connectFailed("authentication", message, hint);
}

/** Judges each of the server's authentication requests before `pg`, which answers any of them, sees it. */
export class Authentication {
  #method: AuthMethod | undefined;
  #serverProven = false;
  #complete = false;

  constructor(
    private readonly rules: AuthRules | undefined,
    private readonly encrypted: boolean,
  ) {}

  get complete(): boolean {
    return this.#complete;
  }

  get isScram(): boolean {
    return this.#method === "scram-sha-256";
  }

  /** Throws unless the request, an Authentication message's body, may be answered. */
  check(request: Buffer): void {
    const code = request.readInt32BE(0);
    if (code === SASL_FINAL) this.#serverProven = true;
    else if (code === OK) this.#finish(request);
    else if (code !== SASL_CONTINUE) this.#begin(code, request);
  }

  #finish(request: Buffer): void {
    if (!this.#method) this.#begin(OK, request);
    if (this.#method === "scram-sha-256" && !this.#serverProven) {
      throw refused("the server ended SCRAM without proving that it knows the password", "Check who answers there.");
    }
    this.#complete = true;
  }

  #begin(code: number, request: Buffer): void {
    if (this.#method) throw refused("the server asked to authenticate twice", "Check who answers there.");
    const mechanisms = code === SASL ? request.toString("latin1", 4).split("\0") : [];
    const sasl = mechanisms.includes("OAUTHBEARER") ? "oauth" : "scram-sha-256";
    const method = code === SASL ? sasl : METHODS[code];
    if (!method || !SPOKEN.includes(method)) {
      const hint = "Use a role that logs in with a password or a client certificate.";
      throw refused(`the server asks for ${method ?? "an unknown"} authentication, which is not supported`, hint);
    }
    const asked = method === "none" ? "asked for no authentication" : `asked for ${method} authentication`;
    if (this.rules && !this.rules.methods.includes(method)) {
      throw refused(`the server ${asked}, which require_auth forbids`, "Check pg_hba.conf, or widen require_auth.");
    }
    const bindable = mechanisms.includes("SCRAM-SHA-256-PLUS");
    if (bindable && !this.encrypted) {
      throw refused(
        "the server offers channel binding without TLS",
        "Something on the way removes TLS: use sslmode=require.",
      );
    }
    if (this.rules?.channelBinding === "require" && !bindable) {
      const hint = "Channel binding needs TLS and scram-sha-256: check sslmode and pg_hba.conf.";
      throw refused(`channel_binding is required, but the server ${asked} without channel binding`, hint);
    }
    this.#method = method;
  }
}
