/** A connection that a keeper holds, as it is listed. */
export interface KeptConnection {
  readonly database?: string;
  readonly user?: string;
  readonly host?: string;
  readonly port?: number;
  readonly via?: { readonly ssh?: string };
  readonly profile?: string;
  readonly state: "idle" | "in_use";
  /** When an idle one will close. */
  readonly closes_at?: string;
  readonly keeper_pid: number;
}
