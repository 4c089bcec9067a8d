import storage from "./001-storage.sql?raw";
import functionsApart from "./018-functions-apart.sql?raw";
import pins from "./019-pins.sql?raw";
import access from "./020-access.sql?raw";
import sessions from "./021-sessions.sql?raw";
import changeSets from "./022-change-sets.sql?raw";

export interface Migration {
  readonly version: number;
  readonly name: string;
  readonly sql: string;
}

/**
 * The gate's tables, in order. One that has been released is never edited, and none calls the gate's functions.
 * A release that changes only functions still appends one, so that an older afpsql leaves its gate alone.
 */
export const MIGRATIONS: readonly Migration[] = [
  { version: 1, name: "storage", sql: storage },
  { version: 18, name: "functions apart", sql: functionsApart },
  { version: 19, name: "pins", sql: pins },
  { version: 20, name: "access", sql: access },
  { version: 21, name: "sessions", sql: sessions },
  { version: 22, name: "change sets", sql: changeSets },
];
