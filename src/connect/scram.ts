// PostgreSQL hashes a SCRAM password as SASLprep leaves it, or as it was typed if SASLprep forbids one of its
// characters. `pg` knows only the first form.
import { createHash, createHmac, pbkdf2Sync } from "node:crypto";
import type { Client } from "pg";

/** What SASLprep surely forbids. Its full tables are those of Unicode 3.2, which a regular expression can't name. */
const FORBIDDEN = /[\p{Cc}\p{Co}\p{Cn}\u{1f300}-\u{1faff}]/u;
const DROPPED_OR_BLANKED = /[\u00ad\u1680\u1806\u200b-\u200d\u2060\ufeff\p{Variation_Selector}]|\u034f/u;

export type PasswordForm = "prepared" | "typed";

/** The forms in which the server may have hashed this password, the likelier first. */
export function formsOf(password: string): PasswordForm[] {
  if (password.normalize("NFKC") === password && !DROPPED_OR_BLANKED.test(password)) return ["prepared"];
  return FORBIDDEN.test(password) ? ["typed", "prepared"] : ["prepared", "typed"];
}

interface Internals {
  readonly saslSession: { readonly clientNonce: string; serverSignature: string };
  readonly connection: Client["connection"] & { sendSCRAMClientFinalMessage(message: string): void };
}

/** Has the client prove that it knows the password as typed. The rest of the exchange, and its checks, stay `pg`'s. */
export function proveAsTyped(client: Client, password: string): void {
  const internals = client as unknown as Internals;
  const { connection } = internals;
  const send = connection.sendSCRAMClientFinalMessage.bind(connection);
  let challenge = "";
  connection.on("authenticationSASLContinue", ({ data }) => {
    challenge = data;
  });
  connection.sendSCRAMClientFinalMessage = (message) => {
    const [, salt = "", iterations] = /,s=([^,]+),i=(\d+)/.exec(challenge) ?? [];
    const unproven = message.slice(0, message.lastIndexOf(",p="));
    const exchange = `n=*,r=${internals.saslSession.clientNonce},${challenge},${unproven}`;
    const salted = pbkdf2Sync(password, Buffer.from(salt, "base64"), Number(iterations), 32, "sha256");
    const clientKey = hmac(salted, "Client Key");
    const signature = hmac(createHash("sha256").update(clientKey).digest(), exchange);
    const proof = Buffer.from(clientKey.map((byte, index) => byte ^ (signature[index] as number)));
    internals.saslSession.serverSignature = hmac(hmac(salted, "Server Key"), exchange).toString("base64");
    send(`${unproven},p=${proof.toString("base64")}`);
  };
}

const hmac = (key: Buffer, text: string): Buffer => createHmac("sha256", key).update(text).digest();
