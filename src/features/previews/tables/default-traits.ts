import type { Dependency } from "./routines.ts";

export interface DefaultTraits {
  /** The default is left to the apply: it may write, as nextval does, or depends on the clock or the writer's session. */
  readonly defers: boolean;
  /** It is deferred, but a read can tell what it would be now. */
  readonly canEstimate: boolean;
  /** It calls a volatile function that isn't compiled. */
  readonly mayWrite: boolean;
  readonly dependsOn: readonly Dependency[];
}
