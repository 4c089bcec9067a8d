// Start-up and authentication are `pg`'s. It talks to a stand-in socket, so that the real one stays ours.
import type { Socket } from "node:net";
import { Duplex } from "node:stream";
import type { TLSSocket } from "node:tls";
import { Client, DatabaseError } from "pg";
import { serialize } from "pg-protocol";
import { Failure } from "../protocol/errors.ts";
import { Authentication } from "./authentication.ts";
import { asFailure, closedEarly, connectFailed, notPostgres, refusal } from "./failures.ts";
import type { AuthRules } from "./libpq/security.ts";
import type { Endpoint, Link, LinkListener } from "./target.ts";

interface Login
  extends Partial<Pick<Link, "settings" | "openAnother" | "takesWholeRoundTrips" | "localPort" | "kept">> {
  readonly endpoint: Endpoint;
  /** The fields of the start-up message: user, database and any settings. */
  readonly startup: { readonly user: string; readonly [name: string]: string };
  /** Called only if the server asks for a password. */
  readonly password?: (client: Client, isScram: boolean) => Promise<string>;
  readonly auth?: AuthRules;
  /** Delivers a CancelRequest message on a connection of its own. */
  cancel(request: Buffer, signal: AbortSignal): Promise<void>;
}

const HEADER_BYTES = 5;
const MAX_GREETING_BYTES = 30_000;
const [AUTHENTICATION, ERROR, NEGOTIATE_VERSION, NOTICE] = Buffer.from("REvN");
/** PostgreSQL's scram_iterations may be far above the 100,000 that `pg` allows. */
const MAX_SCRAM_ITERATIONS = 10_000_000;

/** What `pg` takes for its socket. It reads only what is emitted to it. */
function standIn(stream: Duplex): Duplex {
  const socket = new Duplex({
    read(): void {},
    write(chunk: Buffer, _encoding, done): void {
      stream.write(chunk);
      done();
    },
  });
  return Object.assign(socket, {
    setNoDelay(): void {},
    connect: () => process.nextTick(() => socket.emit("connect")),
    getPeerCertificate: () => (stream as TLSSocket).getPeerCertificate(),
  });
}

class StreamLink implements Link {
  readonly endpoint: Endpoint;
  readonly parameters = new Map<string, string>();
  readonly client: Client;
  readonly settings: Link["settings"];
  readonly openAnother: Link["openAnother"];
  processId = 0;
  #secretKey = 0;
  readonly #socket: Duplex;
  readonly #authentication: Authentication;
  #listener: LinkListener | undefined;
  /** The start of a message. Until `listen`, the client is given whole messages only. */
  #partial: Buffer = Buffer.alloc(0);
  #closed = false;
  cause: Error | undefined;

  constructor(
    private readonly stream: Duplex,
    private readonly login: Login,
  ) {
    const encrypted = "encrypted" in stream;
    this.endpoint = login.endpoint;
    this.settings = login.settings ?? {};
    this.openAnother = login.openAnother;
    this.#socket = standIn(stream);
    this.#authentication = new Authentication(login.auth, encrypted);
    const config = {
      stream: () => this.#socket,
      user: login.startup.user,
      password: async () => (await login.password?.(this.client, this.#authentication.isScram)) ?? "",
      ssl: false,
      sslnegotiation: "postgres" as const,
      enableChannelBinding: encrypted && login.auth?.channelBinding !== "disable",
      scramMaxIterations: MAX_SCRAM_ITERATIONS,
    };
    // Left to itself, `pg` would fill the start-up message from the process's PG* variables.
    this.client = Object.assign(new Client(config), { getStartupConf: () => login.startup });
    // Whatever breaks the client also ends the stream, and is reported from there.
    this.client.on("error", (error) => stream.destroy(error));
    this.client.connection
      .on("parameterStatus", (status) => this.parameters.set(status.parameterName, status.parameterValue))
      .on("backendKeyData", (key) => {
        this.processId = key.processID;
        this.#secretKey = key.secretKey;
      });
    stream
      .on("data", (chunk: Buffer) => (this.#listener ? this.#listener.data(chunk) : this.#receive(chunk)))
      .on("error", (error) => (this.cause ??= error))
      .on("end", () => stream.destroy())
      .on("close", () => {
        this.#closed = true;
        this.#socket.destroy();
        this.#listener?.closed(this.cause);
      })
      .resume();
  }

  #receive(chunk: Buffer): void {
    let bytes = Buffer.concat([this.#partial, chunk]);
    try {
      while (bytes.length >= HEADER_BYTES && !this.stream.destroyed) {
        const size = 1 + bytes.readUInt32BE(1);
        const greeting = !this.#authentication.complete;
        const expected = [AUTHENTICATION, ERROR, NEGOTIATE_VERSION, NOTICE].includes(bytes[0]);
        if (size < HEADER_BYTES || (greeting && (!expected || size > MAX_GREETING_BYTES))) throw notPostgres();
        if (bytes.length < size) break;
        if (bytes[0] === AUTHENTICATION) this.#authentication.check(bytes.subarray(HEADER_BYTES, size));
        this.forward(bytes.subarray(0, size));
        bytes = bytes.subarray(size);
      }
      this.#partial = bytes;
    } catch (error) {
      this.stream.destroy(error instanceof Failure ? error : notPostgres());
    }
  }

  get localPort(): number | undefined {
    return this.login.localPort ?? (this.stream as Socket).localPort;
  }

  get kept(): Link["kept"] {
    return this.login.kept;
  }

  get takesWholeRoundTrips(): boolean | undefined {
    return this.login.takesWholeRoundTrips;
  }

  listen(listener: LinkListener): void {
    this.#listener = listener;
    if (this.#partial.length > 0) listener.data(this.#partial);
    this.#partial = Buffer.alloc(0);
    if (this.#closed) queueMicrotask(() => listener.closed(this.cause));
  }

  forward(bytes: Buffer): void {
    this.#socket.emit("data", bytes);
  }

  write(bytes: Buffer): void {
    this.stream.write(bytes);
  }

  drained(): Promise<void> {
    const { stream } = this;
    return new Promise((resolve) => {
      const done = (): void => {
        stream.off("drain", done).off("close", done);
        resolve();
      };
      if (stream.writableNeedDrain) stream.on("drain", done).on("close", done);
      else resolve();
    });
  }

  pause(): void {
    this.stream.pause();
  }

  resume(): void {
    this.stream.resume();
  }

  cancel(signal: AbortSignal): Promise<void> {
    return this.login.cancel(serialize.cancel(this.processId, this.#secretKey), signal);
  }

  close(): void {
    if (this.stream.writable) this.stream.write(serialize.end());
    this.stream.destroy();
  }
}

/** Logs in over a stream that leads to a backend. Rejects with `connect_failed`, and destroys the stream if so. */
export async function handshake(stream: Duplex, login: Login): Promise<Link> {
  const link = new StreamLink(stream, login);
  try {
    await link.client.connect();
    return link;
  } catch (error) {
    const ended = stream.destroyed;
    stream.destroy();
    if (error instanceof DatabaseError) throw refusal(error);
    if (error instanceof Failure) throw error;
    if (ended) throw asFailure(link.cause ?? closedEarly());
    throw connectFailed("authentication", (error as Error).message, "Check the password, and who answers there.");
  }
}
