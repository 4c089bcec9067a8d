import type { Logger } from "pino";
import { Failure } from "../protocol/errors.ts";
import type { Emitter } from "./emitter.ts";

const EVENTS = [
  "startup",
  "query.result",
  "query.error",
  "query.sql_error",
  "transport.selected",
  "mode.permission_default_changed",
  "connect.libpq_env_fallback",
] as const;

type LogEvent = (typeof EVENTS)[number];

const SECRET_FIELDS = ["dsn_secret", "read_dsn_secret", "conninfo_secret", "password_secret"];

/** `log` frames. They carry no SQL and no server message, since either may quote a bound value. */
export class Log {
  categories: readonly string[] = [];
  #events: ReadonlySet<LogEvent> = new Set();
  #logger: Logger | undefined;

  constructor(public emitter: Emitter) {}

  /** Each category is an event, a prefix of some, `all` or `*`. */
  async enable(categories: readonly string[]): Promise<void> {
    const unknown = categories.find((category) => category.trim() !== "" && !isLogCategory(category));
    if (unknown !== undefined) {
      throw new Failure("invalid_request", `unknown log category ${JSON.stringify(unknown)}`, {
        hint: `Use all, or any of ${EVENTS.join(", ")}, or a prefix such as query.`,
      });
    }
    const events = categories.flatMap(eventsOf);
    if (events.length > 0) this.#logger ??= await this.#createLogger();
    this.categories = categories;
    this.#events = new Set(events);
  }

  write(event: LogEvent, fields: object): void {
    if (this.#events.has(event)) this.#logger?.info({ event, trace: { duration_ms: 0 }, ...fields });
  }

  async #createLogger(): Promise<Logger> {
    const { pino } = await import("pino");
    return pino(
      {
        base: null,
        timestamp: pino.stdTimeFunctions.isoTime,
        formatters: { level: () => ({ code: "log" }) },
        redact: { paths: SECRET_FIELDS.map((field) => `*.${field}`), censor: "***" },
      },
      { write: (line) => void this.emitter.write(JSON.parse(line)) },
    );
  }
}

export const isLogCategory = (category: string): boolean => eventsOf(category).length > 0;

function eventsOf(category: string): readonly LogEvent[] {
  const name = category.trim().toLowerCase();
  return name === "all" || name === "*" ? EVENTS : EVENTS.filter((event) => name !== "" && event.startsWith(name));
}
