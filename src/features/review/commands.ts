// What the review page asks of a profile. They are not among COMMANDS, so no other front end offers them.
import { defineCommand } from "../../core/define-command.ts";
import {
  APPLYING,
  CHANGE_INPUTS,
  DECIDING,
  GATE_UNDOING,
  MADE_AT_GATE,
  SEARCHING,
  TABLE_INPUTS,
  UNDO_PROPOSING,
  WINDOW_INPUTS,
} from "./inputs.ts";

const executors = () => import("./executors.ts");
const gateUndo = () => import("./gate-undo.ts");

const forApprovers = (name: string, summary: string) =>
  ({ name: `review_${name}`, summary, served: "approver", underPrivacy: true, besideActions: true }) as const;

const WRITES = { permission: "required", underPolicy: true, commits: true } as const;
const AT_GATE = { permission: "required", commits: true } as const;

export const REVIEW = {
  queue: defineCommand(
    { ...forApprovers("queue", "list what waits in the store, for every profile"), local: true },
    async () => (await executors()).listStoreQueue,
  ),
  gateQueue: defineCommand(
    forApprovers("gate_queue", "list what waits in the gate, or null if the login is no gate's approver"),
    async () => (await executors()).listGateQueue,
  ),
  history: defineCommand(
    { ...forApprovers("history", "find past changes in the store"), inputs: SEARCHING },
    async () => (await executors()).findStoredChanges,
  ),
  gateHistory: defineCommand(
    { ...forApprovers("gate_history", "find past changes in the gate"), inputs: SEARCHING },
    async () => (await executors()).findGateChanges,
  ),
  unknownTable: defineCommand(
    { ...forApprovers("unknown_table", "tell what is known of a table that no change names"), inputs: TABLE_INPUTS },
    async () => (await executors()).explainTable,
  ),
  target: defineCommand(
    { ...forApprovers("target", "tell where a change in the store is written"), inputs: CHANGE_INPUTS, local: true },
    async () => (await executors()).findTarget,
  ),
  version: defineCommand(
    { ...forApprovers("version", "give a text that changes whenever a change has news"), inputs: CHANGE_INPUTS },
    async () => (await executors()).changeVersion,
  ),
  report: defineCommand(
    { ...forApprovers("report", "tell all about a change, with some of its rows"), inputs: WINDOW_INPUTS },
    async () => (await executors()).reportChange,
  ),
  decide: defineCommand(
    { ...forApprovers("decide", "approve or deny a change"), inputs: DECIDING },
    async () => (await executors()).decideChange,
  ),
  undo: defineCommand(
    {
      ...forApprovers("undo", "propose an undo, and hold it for another's approval"),
      ...WRITES,
      inputs: UNDO_PROPOSING,
    },
    async () => (await executors()).proposeHeldUndo,
  ),
  apply: defineCommand(
    { ...forApprovers("apply", "apply an undo that has been approved"), ...WRITES, inputs: APPLYING },
    async () => (await executors()).applyApproved,
  ),
  gateAgent: defineCommand(
    { ...forApprovers("gate_agent", "tell whether this profile can undo a gate's change"), inputs: MADE_AT_GATE },
    async () => (await gateUndo()).isGateAgent,
  ),
  gateUndo: defineCommand(
    {
      ...forApprovers("gate_undo", "propose an undo to the gate, held for another's approval"),
      ...AT_GATE,
      inputs: GATE_UNDOING,
    },
    async () => (await gateUndo()).proposeGateUndo,
  ),
  gateApply: defineCommand(
    { ...forApprovers("gate_apply", "commit an undo that the gate has approved"), ...AT_GATE, inputs: CHANGE_INPUTS },
    async () => (await gateUndo()).commitGateUndo,
  ),
};
