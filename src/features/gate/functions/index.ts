import administration from "./administration.sql?raw";
import agent from "./agent.sql?raw";
import approver from "./approver.sql?raw";
import changeSets from "./change-sets.sql?raw";
import counting from "./counting.sql?raw";
import defaults from "./defaults.sql?raw";
import doors from "./doors.sql?raw";
import effects from "./effects.sql?raw";
import exposures from "./exposures.sql?raw";
import firstDigests from "./first-digests.sql?raw";
import foreignKeys from "./foreign-keys.sql?raw";
import jobs from "./jobs.sql?raw";
import keptRows from "./kept-rows.sql?raw";
import { knownFunctions } from "./known-functions.ts";
import leeway from "./leeway.sql?raw";
import mentions from "./mentions.sql?raw";
import pins from "./pins.sql?raw";
import privileges from "./privileges.sql?raw";
import proposals from "./proposals.sql?raw";
import reach from "./reach.sql?raw";
import readBack from "./read-back.sql?raw";
import record from "./record.sql?raw";
import review from "./review.sql?raw";
import roles from "./roles.sql?raw";
import rowChanges from "./row-changes.sql?raw";
import rowImages from "./row-images.sql?raw";
import schemaChanges from "./schema-changes.sql?raw";
import settings from "./settings.sql?raw";
import slowClocks from "./slow-clocks.sql?raw";
import statementText from "./statement-text.sql?raw";
import trials from "./trials.sql?raw";
import trust from "./trust.sql?raw";
import types from "./types.sql?raw";
import undo from "./undo.sql?raw";
import undoAsOwner from "./undo-as-owner.sql?raw";
import writes from "./writes.sql?raw";

/**
 * The gate's functions and types. They are edited in place: an install drops the old ones and runs these, in order.
 * Those in the schema agent_gate use `create or replace`, because users' views may rest on them.
 */
export const FUNCTIONS: readonly string[] = [
  record,
  trust,
  settings,
  types,
  statementText,
  defaults,
  jobs,
  counting,
  rowImages,
  rowChanges,
  foreignKeys,
  readBack,
  writes,
  schemaChanges,
  effects,
  leeway,
  slowClocks,
  pins,
  firstDigests,
  knownFunctions,
  mentions,
  reach,
  trials,
  changeSets,
  keptRows,
  undoAsOwner,
  undo,
  proposals,
  agent,
  roles,
  approver,
  review,
  doors,
  exposures,
  privileges,
  administration,
];
