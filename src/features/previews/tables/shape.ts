import { withKeys } from "../../../catalog/keys-of.ts";
import shapeSql from "./shape.sql?raw";

/** SQL for a digest of the definition of `c`, a row of pg_class. */
export const SHAPE = withKeys(shapeSql);
