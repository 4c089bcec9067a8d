import { Duplex } from "node:stream";
import { cancelled, Failure } from "../../protocol/errors.ts";
import { spell } from "../../protocol/hint.ts";
import { handshake } from "../handshake.ts";
import type { Endpoint, Link } from "../target.ts";
import { type Guest, SharedBackend } from "./backend.ts";
import { CANCEL_ASKED, UNREAD_BYTES } from "./messages.ts";

const [STARTUP, TERMINATE] = Buffer.from("\0X");
const SETS_CUSTOM_NAME = /set_config|\bset\s+(session\s+)?[\w"]+\./i;
const CUSTOM_NAME = /\b[a-z_]\w*(\.[a-z_]\w*)+/gi;

const backends = new Map<string, SharedBackend>();

/** Stands in for the socket to a server. */
class DemoSocket extends Duplex implements Guest {
  readonly customSettings = new Set<string>();
  readonly shared = new Int32Array(new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT));
  #greeting: Uint8Array | undefined;
  #wait = new AbortController();
  #pushedBytes = 0;

  constructor(readonly backend: SharedBackend) {
    super();
  }

  async connect(signal: AbortSignal): Promise<void> {
    this.#greeting = await this.backend.admit(this, signal);
  }

  readonly receive = (chunk: Uint8Array): void => {
    this.#pushedBytes += chunk.length;
    this.push(chunk);
  };

  lost(cause: Error): void {
    this.destroy(cause);
  }

  async cancel(): Promise<void> {
    Atomics.store(this.shared, CANCEL_ASKED, 1);
    this.#wait.abort();
  }

  override _read(): void {
    Atomics.sub(this.shared, UNREAD_BYTES, this.#pushedBytes);
    Atomics.notify(this.shared, UNREAD_BYTES);
    this.#pushedBytes = 0;
  }

  override _write(bytes: Buffer, _encoding: string, done: () => void): void {
    if (bytes[0] === STARTUP) this.push(this.#greeting);
    if (bytes[0] === STARTUP || bytes[0] === TERMINATE) done();
    else void this.#exchange(bytes).then(done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#wait.abort();
    this.backend.leave(this);
    done(error);
  }

  async #exchange(bytes: Buffer): Promise<void> {
    const text = bytes.toString();
    const names = SETS_CUSTOM_NAME.test(text) ? text.replaceAll('"', "").match(CUSTOM_NAME) : undefined;
    for (const name of names ?? []) this.customSettings.add(name);
    Atomics.store(this.shared, CANCEL_ASKED, 0);
    this.#wait = new AbortController();
    const { signal } = this.#wait;
    try {
      await this.backend.exchange(this, bytes, signal);
    } catch (error) {
      this.push(refusalOf(signal.aborted ? undefined : error));
    }
  }
}

/** What a server sends for a statement that never got its turn: the error, and that it is ready again. */
function refusalOf(error: unknown): Buffer {
  const fields =
    error instanceof Failure
      ? ["C55P03", `M${error.message}`, `H${spell(error.fields.hint)}`]
      : ["C57014", "Mcanceling statement while it waited for the demo database"];
  return Buffer.concat([message("E", `${["SERROR", ...fields].join("\0")}\0\0`), message("Z", "I")]);
}

function message(type: string, body: string): Buffer {
  const bytes = Buffer.from(`${type}size${body}`);
  bytes.writeUInt32BE(bytes.length - 1, 1);
  return bytes;
}

export async function openLink(
  folder: string,
  endpoint: Endpoint & { readonly user: string },
  signal: AbortSignal = new AbortController().signal,
): Promise<Link> {
  const backend = backends.get(folder) ?? new SharedBackend(folder);
  backends.set(folder, backend);
  const socket = new DemoSocket(backend);
  try {
    await socket.connect(signal);
  } catch (error) {
    socket.destroy();
    throw signal.aborted ? cancelled() : error;
  }
  const startup = { user: endpoint.user };
  return handshake(socket, { endpoint, startup, takesWholeRoundTrips: true, cancel: () => socket.cancel() });
}
